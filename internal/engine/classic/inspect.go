package classic

import (
	"k8s.io/utils/ptr"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// Written is what the compiler knows about a rule as its author wrote it.
type Written struct {
	rule.Rule
	Tree           map[string]any // with its references resolved
	Match, Exclude match.Spec
	// ForPods says that autogen takes the rule, unless some rule has an obstacle.
	ForPods bool
	// AutogenObstacle is the field that turns autogen off for the whole policy, or nil.
	AutogenObstacle value.Path
	// WantsExisting says that the author asked for what Meta.OnExisting may still deny.
	WantsExisting    bool
	WildcardSelector bool
}

// Inspect returns the written rules of a compiled ClusterPolicy or Policy, and nil for other kinds.
func Inspect(policy *rule.Policy) []Written {
	if policy.Family != rule.Classic || policy.Kind != "ClusterPolicy" && policy.Kind != "Policy" {
		return nil
	}
	b := &builder{policy: policy, problems: new(diag.List)}
	b.spec = decodeSpec[policySpec](policy.Object, b.problems)
	written := make([]Written, len(b.spec.Rules))
	for i, tree := range b.spec.Rules {
		compiled := policy.Rules[i].(*classicRule)
		spec := b.decodeRule(tree, compiled.meta.Pos)
		written[i] = Written{
			Rule: compiled, Tree: spec.tree, Match: spec.Match, Exclude: spec.Exclude,
			ForPods: spec.isPodRule(), AutogenObstacle: spec.autogenObstacle(),
			WantsExisting: spec.Generate != nil && ptr.Deref(spec.Generate.OnExisting, b.spec.GenerateExisting) ||
				spec.Mutate != nil && ptr.Deref(spec.Mutate.OnExisting, b.spec.MutateExistingOnPolicyUpdate),
			WildcardSelector: compiled.match.HasWildcardSelector(),
		}
	}
	return written
}
