package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

const nameLabel = "kubernetes.io/metadata.name"

// view is the cluster as one worker's current request sees it.
type view struct {
	*Cluster
	// self is the staged object of the request, which sees old in its place. Both may be nil.
	self, old *kube.Object
	// from is the request's object, whose place picks among copies. It may be nil.
	from  *kube.Object
	edits map[editKey]*edit
}

// serve makes the view that of a staged request.
func (v *view) serve(a *admission) {
	v.self, v.old, v.from = a.Subject(), a.stored, a.Subject()
}

func (v *view) Now() time.Time { return v.now }

func (v *view) Get(key kube.Key) *kube.Object {
	found := v.store.get(key)
	if v.self != nil && v.self.Key == key {
		found = v.old
	} else if own := v.nearestCopy(key); own != nil {
		found = own
	}
	if found == nil && key.IsNamespace() && key.Name != "" && v.namespaceExists(key.Name) && (v.self == nil || v.self.Key != key) {
		return kube.NewNamespace(key.Name).With(key.Name, "metadata", "labels", nameLabel)
	}
	return found
}

// nearestCopy picks among the copies of an object that is defined more than once:
// the one rendered with the request's object, and then the one whose file lies closest.
func (v *view) nearestCopy(key kube.Key) *kube.Object {
	copies := v.copies[key]
	if v.from == nil || v.from.Source == nil || len(copies) == 0 {
		return nil
	}
	return slices.MaxFunc(copies, func(a, b *kube.Object) int { return closeness(a, v.from) - closeness(b, v.from) })
}

func closeness(a, b *kube.Object) (score int) {
	if a.Source == nil {
		return 0
	}
	x, y := strings.Split(filepath.ToSlash(a.Source.File), "/"), strings.Split(filepath.ToSlash(b.Source.File), "/")
	for score < min(len(x), len(y)) && x[score] == y[score] {
		score++
	}
	if a.Root() == b.Root() {
		score += len(y) + 1
	}
	return score
}

func (v *view) List(kind schema.GroupKind, namespace string) []any {
	l := v.store.list(kind, namespace)
	if len(v.copies) > 0 && slices.ContainsFunc(l.objects, func(o *kube.Object) bool { return v.copies[o.Key] != nil }) {
		trees := []any{}
		for _, o := range l.objects {
			if seen := v.Get(o.Key); seen != nil {
				trees = append(trees, seen.Tree())
			}
		}
		return trees
	}
	if v.self == nil {
		return l.trees
	}
	at, listed := slices.BinarySearchFunc(l.objects, v.self.Key, func(o *kube.Object, key kube.Key) int { return o.Compare(key) })
	if !listed {
		return l.trees
	}
	return v.edited(l, at)
}

// edit is a worker's own copy of a listing, with one item taken out or swapped.
// Workers meet requests in key order, so the edit moves along the copy in small
// steps, and a rule that lists its own kind costs no copy per object.
type edit struct {
	trees []any
	at    int
}

type editKey struct {
	listing *listing
	swap    bool
}

func (v *view) edited(l *listing, at int) []any {
	key := editKey{l, v.old != nil}
	e := v.edits[key]
	if e == nil {
		if v.edits == nil {
			v.edits = map[editKey]*edit{}
		}
		e = &edit{trees: slices.Clone(l.trees), at: len(l.trees) - 1}
		v.edits[key] = e
	}
	from := e.at
	e.at = at
	switch {
	case key.swap:
		e.trees[from], e.trees[at] = l.trees[from], v.old.Tree()
		return e.trees
	case at > from:
		copy(e.trees[from:at], l.trees[from:at])
	default:
		copy(e.trees[at:from], l.trees[at+1:from+1])
	}
	return slices.Clip(e.trees[:len(e.trees)-1])
}

func (v *view) Kinds() []kube.Kind {
	var kinds []kube.Kind
	for _, gvk := range v.store.gvks() {
		kinds = append(kinds, v.catalog.Kind(gvk))
	}
	return kinds
}

func (v *view) NamespaceLabels(name string) kube.Labels {
	key := kube.NamespaceKey(name)
	if v.store.get(key) == nil {
		v.assumed.Store(name, true)
	}
	var labels kube.Labels
	if namespace := v.Get(key); namespace != nil {
		labels = namespace.Labels()
	}
	if !labels.Has(nameLabel) {
		labels = value.With(labels, name, nameLabel)
	}
	return labels
}

func (v *view) Global(name, projection string) (any, error) {
	if mock, ok := v.opts.Outside.Globals[name]; ok {
		return mock.read(name, projection)
	}
	if data, found, err := v.set.Global(v, name, projection); found {
		return data, err
	}
	if v.opts.Complete {
		return nil, fmt.Errorf("the GlobalContextEntry %s does not exist", name)
	}
	return nil, rule.Unavailable("the GlobalContextEntry "+name, "add it to the inputs, or mock it with globalContextEntries")
}

func (v *view) Images() rule.Images { return v.opts.Outside.images() }
