package cluster

import (
	"maps"
	"slices"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
	"github.com/kpol-dev/kpol/internal/value"
)

// link is one way in which an object refers to something.
type link struct {
	relation relation
	target   string
}

type relation uint8

const (
	hasUID relation = iota
	ownedBy
	triggeredBy
	clonedFrom
	madeByPolicy
	hasTTL
)

func linksOf(o *kube.Object) []link {
	if o == nil {
		return nil
	}
	links := []link{{hasUID, o.UID()}}
	metadata, _ := o.Lookup("metadata")
	for _, owner := range value.ListAt(metadata, "ownerReferences") {
		links = append(links, link{ownedBy, value.StringAt(owner, "uid")})
	}
	labels := kube.Labels(value.MapAt(metadata, "labels"))
	if labels.Has(policyNameLabel) {
		links = append(links, link{triggeredBy, labels.Get(triggerUIDLabel)},
			link{clonedFrom, labels.Get(sourceUIDLabel)}, link{madeByPolicy, labels.Get(policyNameLabel)})
	}
	if labels.Has(ttlLabel) {
		links = append(links, link{relation: hasTTL})
	}
	return links
}

// linkIndex finds objects by what they refer to. Most runs never ask, and a batch writes
// each object several times, so it is brought up to date only when it is read.
type linkIndex struct {
	keys map[link]map[kube.Key]bool // nil until the first read
	// outdated holds the keys written since the last read, each with the object that keys has, or nil.
	outdated map[kube.Key]*kube.Object
}

func (x *linkIndex) outdate(key kube.Key, old *kube.Object) {
	if _, already := x.outdated[key]; x.keys != nil && !already {
		x.outdated[key] = old
	}
}

// linked returns the stored objects that have a link, in key order. It counts as a write.
func (c *Cluster) linked(r relation, target string) []*kube.Object {
	c.updateLinks()
	var objects []*kube.Object
	for key := range c.store.links.keys[link{r, target}] {
		objects = append(objects, c.store.get(key))
	}
	return sortedByKey(objects)
}

func (c *Cluster) updateLinks() {
	x := &c.store.links
	if x.keys == nil {
		x.keys, x.outdated = map[link]map[kube.Key]bool{}, map[kube.Key]*kube.Object{}
		for _, o := range c.store.all() {
			x.outdated[o.Key] = nil
		}
	}
	if len(x.outdated) == 0 {
		return
	}
	keys := slices.Collect(maps.Keys(x.outdated))
	before, after := make([][]link, len(keys)), make([][]link, len(keys))
	parallel.For(c.opts.Workers, len(keys), func(i int) {
		before[i], after[i] = linksOf(x.outdated[keys[i]]), linksOf(c.store.get(keys[i]))
	})
	for i, key := range keys {
		for _, l := range before[i] {
			delete(x.keys[l], key)
		}
		for _, l := range after[i] {
			if x.keys[l] == nil {
				x.keys[l] = map[kube.Key]bool{}
			}
			x.keys[l][key] = true
		}
	}
	x.outdated = map[kube.Key]*kube.Object{}
}
