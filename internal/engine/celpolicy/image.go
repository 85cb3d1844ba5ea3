package celpolicy

import (
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

type imageSpec struct {
	verdictSpec
	Autogen autogenSpec       `json:"autogen"`
	Images  []namedExpression `json:"images"`
	Match   []struct {
		Glob       string `json:"glob"`
		Expression string `json:"expression"`
	} `json:"matchImageReferences"`
	Attestors []struct {
		Name   string         `json:"name" required:"true"`
		Cosign map[string]any `json:"cosign"`
		Notary map[string]any `json:"notary"`
	} `json:"attestors" required:"true"`
	Attestations []struct {
		Name     string           `json:"name" required:"true"`
		InToto   *attestationType `json:"intoto"`
		Referrer *attestationType `json:"referrer"`
	} `json:"attestations"`
	Credentials struct {
		AllowInsecureRegistry bool     `json:"allowInsecureRegistry"`
		Providers             []string `json:"providers" enum:"default,amazon,azure,google,github"`
		Secrets               []string `json:"secrets"`
	} `json:"credentials"`
	Configurations struct {
		MutateDigest *bool `json:"mutateDigest"`
		Required     *bool `json:"required"`
		VerifyDigest *bool `json:"verifyDigest"`
	} `json:"validationConfigurations"`
}

type attestationType struct {
	Type string `json:"type" required:"true"`
}

// imageRule is an ImageValidatingPolicy. It decides which objects the policy
// applies to, but verifies nothing: each of them is reported as unavailable.
type imageRule struct {
	matching
	gate
	template value.Path
	denies   bool
}

func (c *Compiler) imageValidating(policy *rule.Policy) diag.List {
	spec, problems := decodeSpec[imageSpec](policy.Object)
	if spec.Validations == nil {
		problems.Errorf(policy.Pos().Field("spec"), diag.CodeValue, `spec needs the field "validations"`)
	}
	b := newBuilder(celenv.Kyverno, &problems)
	own := imageRule{
		matching: spec.configure(c, policy, rule.VerifyImages, &problems),
		gate:     gate{b.scope, c.exceptionsFor(policy), b.conditions(spec.MatchConditions)},
		denies:   spec.denies(),
	}
	policy.Rules = []rule.Rule{&own}
	variants := spec.Autogen.variants(own.matcher, &problems)
	for _, v := range variants {
		policy.Rules = append(policy.Rules, &imageRule{v.matching(own.meta), own.gate, v.template, own.denies})
	}
	policy.Autogen = autogenStatus(variants, func(v variant) map[string]any { return v.rewriteAll(policy) })
	return problems
}

func (r *imageRule) Eval(env *rule.Env) rule.Result {
	run := r.scope.Bind(env, r.meta)
	run.Template = r.template
	result, stopped := r.stop(run, r.meta)
	if !stopped {
		result = rule.Errored(rule.Unavailable("image verification", "kpol does not evaluate the validations of an ImageValidatingPolicy"))
	}
	result.Denies = result.Denies || r.denies && result.Violates()
	return result
}
