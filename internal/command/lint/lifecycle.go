package lint

import (
	"github.com/kpol-dev/kpol/internal/engine/classic"
	"github.com/kpol-dev/kpol/internal/value"
)

const orphanField = "orphanDownstreamOnPolicyDelete"

// checkLifecycle warns of what the background controller does, or leaves undone, to an author's surprise.
func (l *linter) checkLifecycle(r classic.Written) {
	meta := r.Meta()
	generate := value.MapAt(r.Tree, "generate")
	switch {
	case !r.WantsExisting || meta.OnExisting:
	case r.WildcardSelector && generate != nil:
		l.warn(meta.Pos.Field("match"), codeExistingSelector, "generateExisting finds no object with a wildcard in the label selector").
			fix("use matchExpressions with the operator Exists")
	default:
		l.warn(meta.Pos, codeAdmissionVariable, "the policy reads the requesting user, so rule %q never runs for existing objects", meta.Name).
			fix("move what reads the user to a policy of its own")
	}
	if meta.Synchronize && generate[orphanField] == nil {
		l.warn(meta.Pos.Field("generate", "synchronize"), codeSyncDeletes, "removing or renaming rule %q or its policy deletes all that it generated", meta.Name).
			fix("set %s: true to keep the objects, or false to say that this is meant", orphanField)
	}
}
