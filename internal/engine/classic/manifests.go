package classic

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/classic/signedyaml"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

type manifestsSpec struct {
	Attestors  []attestorSet `json:"attestors"`
	Domain     string        `json:"annotationDomain"`
	Repository string        `json:"repository"`
	DryRun     struct {
		Enable    bool   `json:"enable"`
		Namespace string `json:"namespace"`
	} `json:"dryRun"`
	IgnoreFields []struct {
		Fields  []string        `json:"fields"`
		Objects []objectPattern `json:"objects"`
	} `json:"ignoreFields"`
}

type objectPattern struct {
	Group     string `json:"group"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (p objectPattern) fits(o *kube.Object) bool {
	fits := func(pattern, text string) bool { return value.Wildcard(cmp.Or(pattern, "*"), text) }
	return fits(p.Group, o.Group) && fits(p.Version, o.Version) && fits(p.Kind, o.Kind) && fits(p.Namespace, o.Namespace) && fits(p.Name, o.Name)
}

// templated is a part of a rule whose strings may hold variables.
type templated[Spec any] struct {
	written Spec
	tree    vars.Tree
	at      diag.Pos
}

func compileTemplated[Spec any](tree map[string]any, at diag.Pos, problems *diag.List) templated[Spec] {
	t := templated[Spec]{tree: vars.CompileTree(tree, at, problems), at: at}
	problems.Join(decode.Strict(tree, &t.written, at))
	return t
}

func (t *templated[Spec]) resolve(scope *vars.Scope) (*Spec, error) {
	if _, constant := t.tree.Constant(); constant {
		return &t.written, nil
	}
	tree, err := t.tree.Resolve(scope)
	if err != nil {
		return nil, fmt.Errorf("failed to substitute variables: %w", err)
	}
	var spec Spec
	return &spec, decode.Strict(tree, &spec, t.at).Err()
}

// manifestCheck is the body of a validate.manifests rule.
type manifestCheck struct{ templated[manifestsSpec] }

func (b *builder) compileManifests(spec *ruleSpec) body {
	c := &manifestCheck{compileTemplated[manifestsSpec](spec.Validate.Manifests, spec.Validate.At.Field("manifests"), b.problems)}
	if len(c.written.Attestors) == 0 {
		b.refuse(c.at, "manifests needs attestors")
	}
	b.checkAttestors(c.written.Attestors...)
	return c
}

func (c *manifestCheck) eval(scope *vars.Scope) rule.Result {
	env := scope.Env()
	if env.Object == nil {
		return rule.Result{}
	}
	spec, err := c.resolve(scope)
	if err != nil {
		return rule.Errored(err)
	}
	changed, err := spec.verify(env)
	if err != nil {
		return rule.Verdict(fmt.Errorf("manifest verification failed; %w", err))
	}
	if len(changed) == 0 {
		return rule.Passed("verified manifest signatures")
	}
	// Kyverno prints the values too, but they may be a Secret's.
	fields := make([]string, len(changed))
	for i, path := range changed {
		fields[i] = path.String()
	}
	return rule.Failed("manifest verification failed; diff found in " + strings.Join(fields, ", ")).With(rule.Detail{Path: changed[0]})
}

// verify checks the signatures, and returns the fields in which the object departs from what they sign.
func (s *manifestsSpec) verify(env *rule.Env) ([]value.Path, error) {
	signed, err := signedyaml.Read(env.Object, cmp.Or(s.Domain, "cosign.sigstore.dev"), s.Repository)
	if err != nil {
		return nil, err
	}
	err = inquiry{env: env, ask: func(signer rule.Signer) error {
		signer.IgnoreLog = signer.IgnoreLog || signer.Key != "" // manifests that are signed with a key are not logged
		return signed.Verify(env.World.Images(), signer)
	}}.byAll(s.Attestors, "")
	if err != nil {
		return nil, err
	}
	var ignored []string
	for _, entry := range s.IgnoreFields {
		if len(entry.Objects) == 0 || slices.ContainsFunc(entry.Objects, func(p objectPattern) bool { return p.fits(env.Object) }) {
			ignored = append(ignored, entry.Fields...)
		}
	}
	return signed.Changes(env.World.Catalog(), ignored)
}
