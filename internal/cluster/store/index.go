package store

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Index finds stored objects by what they refer to. Most runs never ask, and a batch writes
// each object several times, so it is brought up to date only when it is read.
type Index[Link comparable] struct {
	store   *Store
	workers int
	linksOf func(*kube.Object) []Link
	kinds   []schema.GroupKind // nil for all

	keys map[Link]map[kube.Key]bool // nil until the first read
	// outdated holds the keys written since the last read, each with the object that keys has, or nil.
	outdated map[kube.Key]*kube.Object
}

// NewIndex returns an index that follows the store, or only some kinds of it.
func NewIndex[Link comparable](s *Store, workers int, linksOf func(*kube.Object) []Link, kinds ...schema.GroupKind) *Index[Link] {
	return &Index[Link]{store: s, workers: workers, linksOf: linksOf, kinds: kinds}
}

// Find returns the stored objects that have a link, in key order. It counts as a write.
func (x *Index[Link]) Find(link Link) []*kube.Object { return x.FindAmong(Query{}, link) }

// FindAmong is Find for a link that only objects which fit a query can have.
func (x *Index[Link]) FindAmong(query Query, link Link) []*kube.Object {
	x.store.ask(query)
	if x.keys == nil {
		x.start()
	}
	if len(x.outdated) > 0 {
		x.update()
	}
	var objects []*kube.Object
	for key := range x.keys[link] {
		objects = append(objects, x.store.Get(key))
	}
	return kube.Sort(objects)
}

func (x *Index[Link]) start() {
	x.keys, x.outdated = map[Link]map[kube.Key]bool{}, map[kube.Key]*kube.Object{}
	follows := func(kind schema.GroupKind) bool { return x.kinds == nil || slices.Contains(x.kinds, kind) }
	for kind, b := range x.store.kinds {
		if follows(kind) {
			for _, o := range b.appendAll(nil) {
				x.outdated[o.Key] = nil
			}
		}
	}
	x.store.watchers = append(x.store.watchers, func(key kube.Key, old *kube.Object) {
		if _, already := x.outdated[key]; !already && follows(key.GroupKind()) {
			x.outdated[key] = old
		}
	})
}

func (x *Index[Link]) update() {
	keys := slices.Collect(maps.Keys(x.outdated))
	before, after := make([][]Link, len(keys)), make([][]Link, len(keys))
	parallel.For(x.workers, len(keys), func(i int) {
		if old := x.outdated[keys[i]]; old != nil {
			before[i] = x.linksOf(old)
		}
		if current := x.store.get(keys[i]); current != nil {
			after[i] = x.linksOf(current)
		}
	})
	for i, key := range keys {
		for _, link := range before[i] {
			delete(x.keys[link], key)
		}
		for _, link := range after[i] {
			if x.keys[link] == nil {
				x.keys[link] = map[kube.Key]bool{}
			}
			x.keys[link][key] = true
		}
	}
	x.outdated = map[kube.Key]*kube.Object{}
}
