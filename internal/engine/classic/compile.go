// Package classic compiles the kyverno.io kinds: ClusterPolicy, Policy, the cleanup
// policies and their PolicyException. Every written rule is checked at once; an
// autogen variant is compiled when it is first needed.
package classic

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/ptr"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Group is the API group of the classic kinds.
const Group = "kyverno.io"

func servedVersions(kind string) []string {
	switch kind {
	case "ClusterPolicy", "Policy":
		return []string{"v1", "v2beta1"}
	case "ClusterCleanupPolicy", "CleanupPolicy", "PolicyException":
		return []string{"v2", "v2beta1"}
	case "GlobalContextEntry":
		return []string{"v2", "v2beta1", "v2alpha1"}
	}
	return nil
}

// IsPolicy reports whether Compile takes the object.
func IsPolicy(o *kube.Object) bool {
	return o.Group == Group && servedVersions(o.Kind) != nil && !IsCompanion(o) && !IsGlobal(o)
}

// IsCompanion reports whether NewCompiler takes the object.
func IsCompanion(o *kube.Object) bool { return o.Group == Group && o.Kind == "PolicyException" }

// Compiler compiles policies. It is safe for concurrent use.
type Compiler struct {
	opts       rule.Options
	exceptions []*exception
}

// NewCompiler compiles the exceptions that policies will be bound to.
func NewCompiler(companions []*kube.Object, opts rule.Options) (*Compiler, diag.List) {
	c := &Compiler{opts: opts}
	var problems diag.List
	for _, doc := range companions {
		compiled, found := compileException(doc)
		if problems.Join(found); !found.HasErrors() {
			c.exceptions = append(c.exceptions, compiled)
		}
	}
	return c, problems
}

// decodeSpec decodes a document strictly and returns its spec.
func decodeSpec[Spec any](doc *kube.Object, problems *diag.List) *Spec {
	var decoded document[Spec]
	problems.Join(decode.Strict(doc.Tree(), &decoded, doc.Pos()))
	if served := servedVersions(doc.Kind); !slices.Contains(served, doc.Version) {
		problems.Errorf(doc.Pos().Field("apiVersion"), diag.CodeValue,
			"%s is served as %s/%s, not as %s", doc.Kind, Group, strings.Join(served, " and "), doc.Version)
	}
	return &decoded.Spec
}

// Compile returns nil for a policy that a cluster would refuse.
func (c *Compiler) Compile(doc *kube.Object) (*rule.Policy, diag.List) {
	b := &builder{Compiler: c, policy: rule.NewPolicy(doc, rule.Classic), problems: new(diag.List)}
	if strings.HasSuffix(doc.Kind, "CleanupPolicy") {
		b.buildCleanup()
	} else {
		b.buildPolicy()
	}
	if b.problems.HasErrors() {
		return nil, *b.problems
	}
	return b.policy, *b.problems
}

// builder compiles the parts of one policy.
type builder struct {
	*Compiler
	policy   *rule.Policy
	spec     *policySpec
	webhook  webhookFilter
	problems *diag.List
}

func (b *builder) refuse(at diag.Pos, format string, args ...any) {
	b.problems.Errorf(at, diag.CodePolicy, format, args...)
}

func (b *builder) buildPolicy() {
	b.spec = decodeSpec[policySpec](b.policy.Object, b.problems)
	b.policy.Admission = ptr.Deref(b.spec.Admission, true)
	b.policy.ApplyOne = b.spec.ApplyRules == "One"
	b.policy.FailOpen = cmp.Or(b.spec.Webhook.FailurePolicy, b.spec.FailurePolicy) == "Ignore"
	b.policy.Reinvoke = true
	b.webhook = b.compileWebhookFilter()

	specs := make([]*ruleSpec, len(b.spec.Rules))
	for i, tree := range b.spec.Rules {
		specs[i] = b.decodeRule(tree, b.spec.At.Field("rules").Index(i))
	}
	if b.problems.HasErrors() {
		return // what follows from a misplaced field would only confuse
	}
	b.checkPolicy(specs)
	for _, spec := range specs {
		b.checkRule(spec)
		compiled := b.newRule(spec, spec.Name)
		logic := b.compileLogic(spec, &compiled.meta)
		compiled.logic = func() *ruleLogic { return logic }
		b.policy.Rules = append(b.policy.Rules, compiled)
	}
	b.addAutogen(specs)
}

func (b *builder) decodeRule(tree map[string]any, at diag.Pos) *ruleSpec {
	spec := ruleSpec{tree: resolveReferences(tree, at, b.problems)}
	b.problems.Join(decode.Strict(spec.tree, &spec, at))
	return &spec
}

// newRule compiles all that is needed to tell whether a rule matches.
func (b *builder) newRule(spec *ruleSpec, written string) *classicRule {
	r := &classicRule{
		meta: rule.Meta{
			Policy: b.policy, Name: spec.Name, Written: written, Autogen: written != spec.Name, Pos: spec.At,
			Phase:             spec.phase(),
			Background:        b.background() && (spec.Validate != nil || len(spec.VerifyImages) > 0),
			FollowsController: !ptr.Deref(spec.SkipBackgroundRequests, true),
		},
		match:   match.Compile(&spec.Match, match.Include, b.problems),
		exclude: match.Compile(&spec.Exclude, match.Exclude, b.problems),
		webhook: b.webhook,
	}
	r.meta.OnDelete = r.match.Lists(rule.Delete)
	switch r.meta.Phase {
	case rule.Generate:
		r.meta.Synchronize, r.meta.Orphan = spec.Generate.Synchronize, spec.Generate.Orphan
		// The controller lists triggers with the selector as written, and a wildcard in it finds none.
		r.meta.OnExisting = ptr.Deref(spec.Generate.OnExisting, b.spec.GenerateExisting) && !r.match.HasWildcardSelector()
	case rule.MutateExisting:
		r.meta.OnExisting = ptr.Deref(spec.Mutate.OnExisting, b.spec.MutateExistingOnPolicyUpdate)
	}
	r.meta.OnExisting = r.meta.OnExisting && !ReadsUser(value.JSON(b.spec.Rules))
	return r
}

func (b *builder) background() bool { return ptr.Deref(b.spec.Background, true) }

func (s *ruleSpec) phase() rule.Phase {
	switch {
	case s.Mutate != nil && len(s.Mutate.Targets) > 0:
		return rule.MutateExisting
	case s.Mutate != nil:
		return rule.Mutate
	case s.Generate != nil:
		return rule.Generate
	case len(s.VerifyImages) > 0:
		return rule.VerifyImages
	}
	return rule.Validate
}

func (b *builder) compileLogic(spec *ruleSpec, meta *rule.Meta) *ruleLogic {
	logic := &ruleLogic{
		gate:       b.compileGate(spec.gateSpec),
		extractors: spec.ImageExtractors,
		exceptions: b.exceptionsFor(meta),
		properties: b.compileProperties(spec),
		denies:     func(*rule.Env, rule.Status) bool { return false },
	}
	switch meta.Phase {
	case rule.Mutate:
		logic.body = b.compileMutation(spec)
		logic.denies = func(_ *rule.Env, status rule.Status) bool { return status == rule.Error && !b.policy.FailOpen }
	case rule.MutateExisting:
		logic.body = b.compileTargets(spec.Mutate)
	case rule.Generate:
		logic.body = b.compileGeneration(spec.Generate)
	case rule.VerifyImages:
		b.compileImageChecks(spec, meta, logic)
	default:
		if spec.Validate != nil {
			b.compileValidation(spec, logic)
		}
	}
	return logic
}

func (b *builder) addAutogen(specs []*ruleSpec) {
	var trees []func() map[string]any
	for _, variant := range planAutogen(b.policy.Object, specs) {
		source, written := b.spec.Rules[variant.index], specs[variant.index]
		tree := sync.OnceValue(func() map[string]any { return variant.rewrite(source) })
		trees = append(trees, tree)

		head := *written
		head.Name, head.Match, head.Exclude = variant.name(written.Name), variant.retarget(written.Match), variant.retarget(written.Exclude)
		// The written rule has been checked, and whatever is wrong with it has been said.
		quiet := *b
		quiet.problems = new(diag.List)
		compiled := quiet.newRule(&head, written.Name)
		compiled.logic = sync.OnceValue(func() *ruleLogic {
			logic := quiet.compileLogic(quiet.decodeRule(tree(), written.At), &compiled.meta)
			if err := quiet.problems.Err(); err != nil {
				logic.body = brokenBody{err}
			}
			return logic
		})
		b.policy.Rules = append(b.policy.Rules, compiled)
	}
	b.policy.Autogen = func() map[string]any {
		status := map[string]any{}
		for _, tree := range trees {
			status["rules"] = append(value.ListAt(status, "rules"), tree())
		}
		return status
	}
}
