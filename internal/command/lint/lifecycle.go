package lint

import (
	"github.com/kpol-dev/kpol/internal/engine/classic"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
)

const orphanField = "orphanDownstreamOnPolicyDelete"

// checkLifecycle warns of what the background controller does, or leaves undone, to an author's surprise.
func (l *linter) checkLifecycle(policy *syntax.Policy, r *syntax.Rule) {
	switch classic.ExistingOf(policy, r) {
	case classic.WildcardSelector:
		l.warn(r.Match.At, codeExistingSelector, "generateExisting finds no object with a wildcard in the label selector").
			fix("use matchExpressions with the operator Exists")
	case classic.PolicyReadsUser:
		l.warn(r.At, codeAdmissionVariable, "the policy reads the requesting user, so rule %q never runs for existing objects", r.Name).
			fix("move what reads the user to a policy of its own")
	default:
	}
	if g := r.Generate; g != nil && g.Synchronize && g.Orphan == nil {
		l.warn(g.At.Field("synchronize"), codeSyncDeletes, "removing or renaming rule %q or its policy deletes all that it generated", r.Name).
			fix("set %s: true to keep the objects, or false to say that this is meant", orphanField)
	}
}
