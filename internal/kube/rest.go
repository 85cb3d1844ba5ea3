package kube

import (
	"strings"
	"sync"
	"weak"

	"github.com/kpol-dev/kpol/internal/value"
)

// A run holds every object from start to end, but works on a few at a time.
// So an object is either open, and holds its tree, or at rest, and builds it
// when asked. Both read alike: the difference is one of time and memory only.

// recipe says how an object at rest gets its tree: from packed, or else by an edit of parent.
type recipe struct {
	packed value.Packed
	whole  *Object // that packed belongs to
	uid    string  // of packed, since each report needs one
	parent *Object
	edit   func(*Object) *Object

	lock sync.Mutex
	// built serves the reads that follow one another, and goes at the next garbage collection.
	built weak.Pointer[map[string]any]
}

func (r *recipe) build() map[string]any {
	if r.packed != nil {
		return r.packed.Unpack()
	}
	return r.edit(r.parent.Open()).Tree()
}

// Tree returns the object's content. For an object at rest, two calls may give
// equal trees instead of the same one.
func (o *Object) Tree() map[string]any {
	if o.AtRest() {
		return o.recipe.recent()
	}
	return o.tree
}

// Excerpt returns a tree in which path, and the names of the list items along it,
// read as in Tree. The rest may be missing, which makes it cheap for an object at rest.
func (o *Object) Excerpt(path ...string) any {
	if o.AtRest() && o.recipe.packed != nil {
		return o.recipe.packed.Excerpt(path...)
	}
	return o.Tree()
}

// Lookup returns the node at path, and whether it exists, without building the whole tree.
func (o *Object) Lookup(path ...string) (any, bool) { return value.Lookup(o.Excerpt(path...), path...) }

func (o *Object) writtenUID() string {
	if o.recipe != nil && o.recipe.packed != nil {
		return o.recipe.uid
	}
	return value.StringAt(o.Tree(), "metadata", "uid")
}

// AtRest reports whether the object does not hold its tree.
func (o *Object) AtRest() bool { return o.tree == nil && o.recipe != nil }

func (r *recipe) recent() map[string]any {
	r.lock.Lock()
	defer r.lock.Unlock()
	tree := r.built.Value()
	if tree == nil {
		tree = new(r.build())
		r.built = weak.Make(tree)
	}
	return *tree
}

// Open returns the object in a form that holds its tree, for work that reads it often. Nil stays nil.
func (o *Object) Open() *Object {
	if o == nil || !o.AtRest() {
		return o
	}
	open := *o
	open.tree = o.recipe.build()
	return &open
}

// Rest returns the object in a form that takes little memory. Nil stays nil.
func (o *Object) Rest() *Object {
	if o == nil || o.tree == nil {
		return o
	}
	if o.recipe != nil && o.recipe.packed != nil {
		return o.recipe.whole
	}
	// Few allocations, since each one that lasts costs every garbage collection a visit.
	resting := new(struct {
		Object
		recipe
	})
	resting.Object = Object{Key: o.Key, Version: o.Version, Source: o.Source, Rendering: o.Rendering, recipe: &resting.recipe}
	resting.whole, resting.packed, resting.uid = &resting.Object, value.Pack(o.tree), value.StringAt(o.tree, "metadata", "uid")
	gather(&resting.Namespace, &resting.Kind, &resting.Name, &resting.Group, &resting.Version, &resting.uid)
	return &resting.Object
}

// gather moves texts into one allocation.
func gather(texts ...*string) {
	var all strings.Builder
	size := 0
	for _, text := range texts {
		size += len(*text)
	}
	all.Grow(size)
	for _, text := range texts {
		start := all.Len()
		all.WriteString(*text)
		*text = all.String()[start:]
	}
}

// Derive returns edit(o), which must have the given key and o's version and source.
// If o is at rest then so is the result, and edit runs whenever that is opened:
// it must give the same each time, on any goroutine.
func (o *Object) Derive(key Key, edit func(*Object) *Object) *Object {
	if !o.AtRest() {
		return edit(o)
	}
	return &Object{Key: key, Version: o.Version, Source: o.Source, Rendering: o.Rendering, recipe: &recipe{parent: o, edit: edit}}
}
