package classic

import (
	"cmp"
	"fmt"

	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/kube"
)

// targetMutation is the body of a mutate rule with targets.
type targetMutation struct {
	targets []target
	patcher
}

type target struct {
	reference
	gate
}

func (b *builder) compileTargets(spec *syntax.Mutate) *targetMutation {
	body := &targetMutation{patcher: b.compilePatch(&spec.Patch, 0)}
	for _, t := range spec.Targets {
		if t.Kind == "" {
			b.refuse(t.At, "a target needs a kind")
		}
		compiled := target{b.compileReference(t.Reference, t.Selector, t.At), b.compileGate(t.Gate)}
		if own := b.policy.Namespace; own != "" && t.Namespace != "" && t.Namespace != own && compiled.namespace.Static() {
			b.refuse(t.At.Field("namespace"), "a Policy in namespace %s cannot mutate objects in %s", own, t.Namespace)
		}
		body.targets = append(body.targets, compiled)
	}
	return body
}

func (m *targetMutation) eval(scope *vars.Scope) rule.Result {
	var effects []rule.Effect
	for i := range m.targets {
		objects, err := m.targets[i].find(scope)
		if err != nil {
			return rule.Errored(fmt.Errorf("failed to load targets: %w", err))
		}
		for _, object := range objects {
			patched, err := m.patchTarget(&m.targets[i], scope.Bind("target", object.Tree()), object)
			if err != nil {
				return rule.Errored(fmt.Errorf("target %s: %w", object, err))
			}
			if patched != object {
				effects = append(effects, rule.Effect{Object: patched})
			}
		}
	}
	if len(effects) == 0 {
		return rule.Skipped(rule.NoCause, "no patches applied")
	}
	return rule.Passed(mutatedMessage(effects[0].Object)).With(rule.Detail{Effects: effects})
}

func (t *target) find(scope *vars.Scope) ([]*kube.Object, error) {
	q, err := t.resolve(scope)
	if err != nil {
		return nil, err
	}
	q.Namespace = cmp.Or(scope.Rule().Policy.Namespace, q.Namespace)
	found := q.find(scope.Env().World)
	if len(found) == 0 && q.exact() && q.Namespace != "" && q.selector == nil {
		return nil, fmt.Errorf("%s %s/%s is not among the manifests and the state", q.Kind, q.Namespace, q.Name)
	}
	return found, nil
}

func (m *targetMutation) patchTarget(t *target, scope *vars.Scope, object *kube.Object) (*kube.Object, error) {
	scope, verdict, err := t.open(scope)
	if err != nil || !verdict.Holds {
		return object, err
	}
	return m.patch(scope, object)
}
