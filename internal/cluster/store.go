package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/kube"
)

// store holds objects by kind, namespace and name. Reads may run concurrently
// with each other, but not with a write. The zero store is empty.
type store struct {
	kinds map[schema.GroupKind]*bucket
	links linkIndex
}

type bucket struct {
	version    string // of the first object stored
	namespaces map[string]map[string]*kube.Object

	lock     sync.Mutex
	listings map[string]*listing // by namespace; "" is all
}

// listing is a list call's answer, kept until the next write.
type listing struct {
	objects []*kube.Object
	trees   []any
}

func (s *store) get(key kube.Key) *kube.Object {
	if b := s.kinds[key.GroupKind()]; b != nil {
		return b.namespaces[key.Namespace][key.Name]
	}
	return nil
}

func (s *store) put(o *kube.Object) {
	b := s.kinds[o.GroupKind()]
	if b == nil {
		if s.kinds == nil {
			s.kinds = map[schema.GroupKind]*bucket{}
		}
		b = &bucket{version: o.Version, namespaces: map[string]map[string]*kube.Object{}}
		s.kinds[o.GroupKind()] = b
	}
	names := b.namespaces[o.Namespace]
	if names[o.Name] == o {
		return
	}
	if names == nil {
		names = map[string]*kube.Object{}
		b.namespaces[o.Namespace] = names
	}
	s.links.outdate(o.Key, names[o.Name])
	names[o.Name] = o
	b.touch(o.Namespace)
}

func (s *store) remove(key kube.Key) {
	if old := s.get(key); old != nil {
		b := s.kinds[key.GroupKind()]
		delete(b.namespaces[key.Namespace], key.Name)
		b.touch(key.Namespace)
		s.links.outdate(key, old)
	}
}

func (b *bucket) touch(namespace string) {
	delete(b.listings, namespace)
	delete(b.listings, "")
}

func (s *store) list(kind schema.GroupKind, namespace string) *listing {
	b := s.kinds[kind]
	if b == nil {
		return &listing{trees: []any{}}
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	if known := b.listings[namespace]; known != nil {
		return known
	}
	l := &listing{objects: slices.Collect(maps.Values(b.namespaces[namespace]))}
	if namespace == "" {
		l.objects = b.appendAll(nil)
	}
	l.trees = make([]any, len(l.objects))
	for i, o := range sortedByKey(l.objects) {
		l.trees[i] = o.Tree()
	}
	if b.listings == nil {
		b.listings = map[string]*listing{}
	}
	b.listings[namespace] = l
	return l
}

func (b *bucket) appendAll(objects []*kube.Object) []*kube.Object {
	for _, names := range b.namespaces {
		objects = slices.AppendSeq(objects, maps.Values(names))
	}
	return objects
}

// all returns every object in key order.
func (s *store) all() []*kube.Object {
	var objects []*kube.Object
	for _, b := range s.kinds {
		objects = b.appendAll(objects)
	}
	return sortedByKey(objects)
}

// gvks returns the kinds that have held an object, in sorted order.
func (s *store) gvks() []schema.GroupVersionKind {
	gvks := make([]schema.GroupVersionKind, 0, len(s.kinds))
	for kind, b := range s.kinds {
		gvks = append(gvks, kind.WithVersion(b.version))
	}
	slices.SortFunc(gvks, func(a, b schema.GroupVersionKind) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group))
	})
	return gvks
}
