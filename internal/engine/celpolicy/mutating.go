package celpolicy

import (
	"fmt"
	"strconv"
	"sync"

	"k8s.io/utils/ptr"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

type mutatingSpec struct {
	kyvernoSpec
	failureSpec
	Mutations          []mutationSpec `json:"mutations"`
	ReinvocationPolicy string         `json:"reinvocationPolicy" enum:"Never,IfNeeded"`
	Targets            *struct {
		matchSpec
		Expression string `json:"expression"`
	} `json:"targetMatchConstraints"`
	TargetConditions []namedExpression `json:"targetMatchConditions"`
	Evaluation       struct {
		evaluationSpec
		MutateExisting         toggle `json:"mutateExisting"`
		SkipBackgroundRequests *bool  `json:"skipBackgroundRequests"`
		UseServerSideApply     bool   `json:"useServerSideApply"`
	} `json:"evaluation"`
	Autogen struct {
		autogenSpec
		Native toggle `json:"mutatingAdmissionPolicy"`
	} `json:"autogen"`
}

// hasTargets reports whether the policy mutates other objects than those that it matches.
func (s *mutatingSpec) hasTargets() bool {
	return s.Targets != nil && (len(s.Targets.Rules) > 0 || s.Targets.Expression != "")
}

// mutatingRule is a MutatingPolicy at admission, or one of its autogen variants.
type mutatingRule struct {
	matching
	body func() *mutatingBody
}

type mutatingBody struct {
	gate
	mutations   []mutation
	annotations annotations
	// followsController says that the background controller's own writes are mutated too.
	followsController bool
}

func (c *Compiler) mutating(policy *rule.Policy) diag.List {
	spec, problems := decodeSpec[mutatingSpec](policy.Object)
	policy.Admission, policy.FailOpen = spec.Evaluation.Admission.or(true), spec.failOpen()
	policy.JSON = spec.Evaluation.Mode == "JSON"
	existing := spec.Evaluation.MutateExisting.or(false)
	if !policy.Admission && !existing && !policy.JSON {
		problems.Errorf(spec.At.Field("evaluation"), diag.CodePolicy, "one of admission and mutateExisting must be enabled")
	}

	b := newBuilder(celenv.Kyverno|celenv.Mutating, &problems)
	body := c.mutatingBody(spec, policy, b)
	own := &mutatingRule{
		matching{newMeta(policy, rule.Mutate), c.constraints(spec.MatchConstraints, policy, &problems)},
		func() *mutatingBody { return body },
	}
	own.meta.Background = spec.Evaluation.Background.or(true)
	if deferred := c.existingRule(spec, own, b); existing {
		policy.Rules = append(policy.Rules, deferred)
	}
	if spec.hasTargets() {
		return problems // the trigger is left alone
	}

	policy.Rules = append(policy.Rules, own)
	variants := spec.Autogen.variants(own.matcher, &problems)
	for _, v := range variants {
		policy.Rules = append(policy.Rules, &mutatingRule{
			v.matching(own.meta), sync.OnceValue(func() *mutatingBody { return c.mutatingVariant(policy, v) }),
		})
	}
	policy.Autogen = autogenStatus(variants, func(v variant) map[string]any { return v.rewriteMutations(policy) })
	return problems
}

func (c *Compiler) mutatingBody(spec *mutatingSpec, policy *rule.Policy, b *builder) *mutatingBody {
	b.declare(spec.Variables)
	body := &mutatingBody{
		gate:      gate{b.scope, c.exceptionsFor(policy), b.conditions(spec.MatchConditions)},
		mutations: b.mutations(spec.Mutations), annotations: b.annotations(spec.AuditAnnotations),
		followsController: !ptr.Deref(spec.Evaluation.SkipBackgroundRequests, true),
	}
	for i := range body.mutations {
		body.mutations[i].replaceAtomic = spec.Evaluation.UseServerSideApply
	}
	return body
}

// mutatingVariant cannot fail: the policy compiled, and rewriting only lengthens paths into a dynamic value.
func (c *Compiler) mutatingVariant(policy *rule.Policy, v variant) *mutatingBody {
	spec, problems := decodeSpec[mutatingSpec](policy.With(v.rewriteMutations(policy), "spec"))
	body := c.mutatingBody(spec, policy, newBuilder(celenv.Kyverno|celenv.Mutating, &problems))
	for i := range body.mutations {
		body.mutations[i].template = v.template
	}
	return body
}

// rewriteMutations returns the spec as autogen leaves it, which is with its variables and JSON patches untouched.
func (v variant) rewriteMutations(policy *rule.Policy) map[string]any {
	spec := value.MapAt(policy.Tree(), "spec")
	for _, field := range []value.Path{{"matchConditions", "", "expression"}, {"mutations", "", "applyConfiguration", "expression"}} {
		for i := range value.ListAt(spec, field[0]) {
			field[1] = strconv.Itoa(i)
			if text := value.StringAt(spec, field...); text != "" {
				spec = value.With(spec, v.rewrite(text, mutablePodFields()), field...)
			}
		}
	}
	return spec
}

func (r *mutatingRule) Eval(env *rule.Env) rule.Result {
	if env.Object == nil {
		return rule.Result{}
	}
	body := r.body()
	if _, account := env.User.ServiceAccount(); account == rule.BackgroundController && !body.followsController {
		return rule.Result{}
	}
	run := body.scope.Bind(env, r.meta)
	result, stopped := body.stop(run, r.meta)
	if !stopped {
		result = body.mutate(run)
	}
	if env.Background && result.Details().Patched != nil {
		return rule.Failed("mutation is not applied")
	}
	result.Denies = result.Violates() && !r.meta.Policy.FailOpen
	return result
}

// mutate makes the mutations on run.Object, each on the result of the one before.
func (b *mutatingBody) mutate(run *celenv.Run) rule.Result {
	original := run.Object
	var detail rule.Detail
	var err error
	for i := 0; i < len(b.mutations) && err == nil; i++ {
		run.Object, err = b.mutations[i].apply(run)
	}
	if err == nil {
		detail.Properties, err = b.annotations.properties(run)
	}
	if err != nil {
		return rule.Errored(fmt.Errorf("failed to evaluate policy: %w", err))
	}
	if run.Object != original && !value.Equal(run.Object.Tree(), original.Tree()) {
		detail.Patched = run.Object
	}
	return rule.Passed("success").With(detail)
}
