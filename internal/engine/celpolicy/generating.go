package celpolicy

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

type generatingSpec struct {
	kyvernoSpec
	Generate []struct {
		At         diag.Pos
		Expression string        `json:"expression"`
		Template   *templateSpec `json:"template"`
	} `json:"generate"`
	UseServerSideApply bool `json:"useServerSideApply"`
	Evaluation         struct {
		Admission              toggle `json:"admission"`
		GenerateExisting       toggle `json:"generateExisting"`
		Orphan                 toggle `json:"orphanDownstreamOnPolicyDelete"`
		Synchronize            toggle `json:"synchronize"`
		SkipBackgroundRequests *bool  `json:"skipBackgroundRequests"`
	} `json:"evaluation"`
}

// generatingRule is a GeneratingPolicy.
type generatingRule struct {
	matching
	gate
	steps       []func(*celenv.Run) error // each hands objects to run.Generate
	annotations annotations
	apply       bool
}

func (c *Compiler) generating(policy *rule.Policy) diag.List {
	spec, problems := decodeSpec[generatingSpec](policy.Object)
	policy.Admission = spec.Evaluation.Admission.or(true)
	dialect := celenv.Kyverno | celenv.Generating
	if policy.Namespace != "" {
		dialect |= celenv.Namespaced
	}
	b := newBuilder(dialect, &problems)
	b.declare(spec.Variables)
	r := &generatingRule{
		matching:    matching{newMeta(policy, rule.Generate), c.constraints(spec.MatchConstraints, policy, &problems)},
		gate:        gate{b.scope, c.exceptionsFor(policy), b.conditions(spec.MatchConditions)},
		annotations: b.annotations(spec.AuditAnnotations), apply: spec.UseServerSideApply,
	}
	r.meta.Name, r.meta.Written = policy.Name, policy.Name
	r.meta.OnExisting, r.meta.OnDelete = spec.Evaluation.GenerateExisting.or(false), r.matcher.listsDelete()
	r.meta.Synchronize, r.meta.Orphan = spec.Evaluation.Synchronize.or(false), spec.Evaluation.Orphan.or(false)
	r.meta.FollowsController = !ptr.Deref(spec.Evaluation.SkipBackgroundRequests, true)

	if len(spec.Generate) == 0 {
		problems.Errorf(policy.Pos().Field("spec"), diag.CodeValue, "spec needs at least one entry in generate")
	}
	for _, entry := range spec.Generate {
		switch {
		case (entry.Expression == "") == (entry.Template == nil):
			problems.Errorf(entry.At, diag.CodePolicy, "a generate entry needs exactly one of expression and template")
		case entry.Template != nil:
			r.steps = append(r.steps, b.template(entry.Template).generate)
		default:
			expr := b.expr(entry.Expression, celenv.Bool, entry.At.Field("expression"))
			r.steps = append(r.steps, func(run *celenv.Run) error {
				_, err := run.Bool(expr)
				return err
			})
		}
	}
	policy.Rules = []rule.Rule{r}
	return problems
}

// start binds a run whose generated objects go to the returned output, and passes the gate.
func (r *generatingRule) start(env *rule.Env) (run *celenv.Run, out *output, result rule.Result, stopped bool) {
	out = &output{world: env.World, ownNamespace: r.meta.Policy.Namespace, apply: r.apply}
	run = r.scope.Bind(env, r.meta)
	run.Object, run.Generate = env.Subject(), out.add
	if result, stopped = r.stop(run, r.meta); result.Cause == rule.CausePrecondition {
		result = rule.Result{}
	}
	result.Denies = false
	return run, out, result, stopped
}

func (r *generatingRule) Triggers(env *rule.Env) rule.Result {
	if _, _, result, stopped := r.start(env); stopped {
		return result
	}
	return rule.Passed("")
}

func (r *generatingRule) Eval(env *rule.Env) rule.Result {
	run, out, result, stopped := r.start(env)
	if stopped {
		return result
	}
	for _, step := range r.steps {
		if err := step(run); err != nil {
			return rule.Errored(fmt.Errorf("failed to evaluate policy: %w", err))
		}
	}
	properties, err := r.annotations.properties(run)
	if err != nil {
		return rule.Errored(fmt.Errorf("failed to evaluate auditAnnotations: %w", err))
	}
	return rule.Passed("policy evaluated successfully").With(rule.Detail{Effects: out.effects, Properties: properties})
}

// output collects what a policy generates.
type output struct {
	world        rule.World
	ownNamespace string // of a namespaced policy
	apply        bool
	effects      []rule.Effect
}

func (o *output) add(namespace string, tree map[string]any) error {
	if o.ownNamespace != "" {
		if namespace != "" && namespace != o.ownNamespace {
			return fmt.Errorf("a policy in namespace %s cannot generate in namespace %s", o.ownNamespace, namespace)
		}
		namespace = o.ownNamespace
	}
	for _, item := range itemsOf(tree) {
		effect, err := o.effect(namespace, kube.New(value.MapAt(item), nil))
		if err != nil {
			return err
		}
		o.effects = slices.DeleteFunc(o.effects, func(e rule.Effect) bool { return e.Object.Key == effect.Object.Key })
		o.effects = append(o.effects, effect)
	}
	return nil
}

func (o *output) effect(namespace string, object *kube.Object) (rule.Effect, error) {
	if _, err := schema.ParseGroupVersion(object.APIVersion()); err != nil {
		return rule.Effect{}, err
	}
	if object.Version == "" || object.Kind == "" || object.Name == "" {
		return rule.Effect{}, errors.New("a generated object needs apiVersion, kind and metadata.name")
	}
	effect, tree := rule.Effect{Apply: o.apply}, object.Tree()
	if live := o.world.Get(object.Key); live != nil && isLookedUp(live.Tree(), tree) {
		effect.Source = live
		for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"} {
			tree = value.Without(tree, "metadata", field)
		}
		if namespace != live.Namespace {
			tree = value.Without(tree, "metadata", "ownerReferences")
		}
	}
	switch kind := o.world.Catalog().Kind(object.GVK()); {
	case kind.Known && !kind.Namespaced && o.ownNamespace != "":
		return effect, fmt.Errorf("a policy in namespace %s cannot generate the cluster-scoped %s", o.ownNamespace, object)
	case kind.Known && kind.Namespaced && namespace == "":
		return effect, fmt.Errorf("%s %s needs a namespace", object.Kind, object.Name)
	case kind.Known && !kind.Namespaced || namespace == "":
		tree = value.Without(tree, "metadata", "namespace")
	default:
		tree = value.With(tree, namespace, "metadata", "namespace")
	}
	effect.Object = kube.New(tree, nil)
	return effect, nil
}

// isLookedUp tells a live object's own tree from one that is merely written alike.
func isLookedUp(live, tree map[string]any) bool {
	return reflect.ValueOf(live).UnsafePointer() == reflect.ValueOf(tree).UnsafePointer()
}
