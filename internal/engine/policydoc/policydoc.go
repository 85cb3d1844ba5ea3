// Package policydoc tells the documents that the engine compiles from other objects, by their kind alone.
package policydoc

import (
	"github.com/kpol-dev/kpol/internal/engine/celpolicy"
	"github.com/kpol-dev/kpol/internal/engine/classic"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Is reports whether the object is a policy or a companion.
func Is(o *kube.Object) bool { return IsPolicy(o) || IsCompanion(o) }

// IsPolicy reports whether the object is a policy of any kind.
func IsPolicy(o *kube.Object) bool { return classic.IsPolicy(o) || celpolicy.IsPolicy(o) }

// IsCompanion reports whether the object is an exception, a binding or a GlobalContextEntry.
func IsCompanion(o *kube.Object) bool {
	return classic.IsCompanion(o) || classic.IsGlobal(o) || celpolicy.IsCompanion(o)
}
