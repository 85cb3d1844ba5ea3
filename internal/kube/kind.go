package kube

import "k8s.io/apimachinery/pkg/runtime/schema"

// Kind is a kind in one API version, as discovery describes it.
type Kind struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	Known      bool // built in or defined by a CRD; otherwise Plural and Namespaced are guesses
}

// Resource returns the kind's group, version and plural.
func (k Kind) Resource() schema.GroupVersionResource { return k.GroupVersion().WithResource(k.Plural) }
