package kube

import (
	"cmp"
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
)

// Rendering says how an object came out of a kustomization, a chart or a Flux path.
type Rendering struct {
	Root         string // the name of that kustomization, chart or path
	Substitution Substitution
}

// Substitution is what Flux's postBuild did to a document.
type Substitution struct {
	Unset   []string // the variables that the document uses and that have no value
	Secrets []string // the values of Secrets that are now in the document
}

// Root returns the name of what rendered the object, or "" for one of a plain file.
func (o *Object) Root() string {
	if o.Rendering == nil {
		return ""
	}
	return o.Rendering.Root
}

// Substitution returns what Flux substituted in the object, which is zero for most.
func (o *Object) Substitution() Substitution {
	if o.Rendering == nil {
		return Substitution{}
	}
	return o.Rendering.Substitution
}

// Home returns the object's root or else its file, which tell copies of one object
// apart from run to run. It is "" for an object that no file holds.
func (o *Object) Home() string {
	if o.Source == nil {
		return ""
	}
	return cmp.Or(o.Root(), o.Source.File)
}

// Copy identifies, within one run, the document that an object was read from. An object that
// is defined twice has two, and all the forms that mutations give one of them share it.
// Objects that no file holds have the zero Copy.
type Copy struct{ document *diag.Source }

// Copy returns the identity of the object's document.
func (o *Object) Copy() Copy { return Copy{o.Source} }

// Order compares objects by key, and copies of one object by where they were written.
func Order(a, b *Object) int {
	if order := a.Compare(b.Key); order != 0 || a.Source == nil || b.Source == nil {
		return order
	}
	return cmp.Or(cmp.Compare(a.Root(), b.Root()), cmp.Compare(a.Source.File, b.Source.File), cmp.Compare(a.Source.Line, b.Source.Line))
}

// Sort puts objects in their Order, and returns them.
func Sort(objects []*Object) []*Object {
	slices.SortFunc(objects, Order)
	return objects
}

// Search returns where a key is, or would be, among sorted objects, and whether it is there.
func Search(sorted []*Object, key Key) (int, bool) {
	return slices.BinarySearchFunc(sorted, key, func(o *Object, key Key) int { return o.Compare(key) })
}
