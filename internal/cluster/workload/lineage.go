package workload

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/cluster/quota"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

var claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}

// descendant is something that is created for a workload, with the request that would create it.
type descendant struct {
	*apiserver.Request
	child
	of     *kube.Object // its parent
	parent *descendant  // nil for a child of the workload itself
}

// lineage is all that is created for one workload, parents first.
type lineage []*descendant

// derive follows a workload down, through whatever admit makes of each child. One that is denied ends it.
func derive(server *apiserver.Server, workload *kube.Object, admit func(child, lineage) *apiserver.Request) (all lineage) {
	around := surroundings{now: server.Now, claims: func() []*kube.Object {
		return kube.Filter(server.Store.List(claimKind, workload.Namespace).Objects, func(o *kube.Object) bool { return !server.Store.Apart(o, workload) })
	}}
	var descend func(o *kube.Object, parent *descendant, count int64) bool
	descend = func(o *kube.Object, parent *descendant, count int64) bool {
		controller := controllerOf(o)
		if controller == nil {
			return true
		}
		for _, c := range controller(o, around) {
			c.count *= count
			d := &descendant{admit(c, all), c, o, parent}
			if all = append(all, d); d.Review.Denied() || !descend(d.Object, d, c.count) {
				return false
			}
		}
		return true
	}
	descend(workload.Acquire(), nil, 1)
	return all
}

func (c child) user() *rule.User { return rule.ServiceAccountUser("kube-system", c.account) }

// unmutated is derive in a cluster without policies, from a manifest.
func unmutated(server *apiserver.Server, manifest *kube.Object, validate bool) lineage {
	return derive(server, server.Probe(manifest, server.Client.User, false).Object, func(c child, _ lineage) *apiserver.Request {
		return server.Probe(c.object, c.user(), validate)
	})
}

// shares returns what counts against quotas.
func (l lineage) shares() (shares []quota.Share) {
	for _, d := range l {
		if !d.Review.Denied() {
			shares = append(shares, quota.Share{Object: d.Object, Count: d.count, Form: d.Form})
		}
	}
	return shares
}

func (l lineage) mutators() (rules []*rule.Meta) {
	for _, d := range l {
		rules = append(rules, d.Review.Mutators()...)
	}
	return rules
}

// objectionsTo returns those of a probe against the descendants of a kind.
func (l lineage) objectionsTo(kind string) (all []apiserver.Objection) {
	for _, d := range l {
		if d.Object.Kind == kind {
			all = append(all, d.Objections...)
		}
	}
	return all
}

// onWorkload turns a result about a descendant into one about its workload, at the template.
func (d *descendant) onWorkload(result rule.Result) rule.Result {
	detail := result.Details()
	detail.Patched = nil
	return result.With(detail.EditPlaces(func(place *rule.Detail) {
		path, written := place.Path, len(place.Path) > 0
		for at := d; at != nil; at = at.parent {
			path, written = at.inParent(path, written)
		}
		if place.Derived = (&rule.Derivation{Kind: d.Object.Kind}); len(place.Path) > 0 && !written {
			place.Derived.Added = place.Path
		}
		place.Path = path
	}))
}

// inParent returns where a field comes from in the parent, and whether the field, or the lack of it, does.
func (d *descendant) inParent(path value.Path, written bool) (value.Path, bool) {
	if d.from == nil && (len(path) == 0 || path[0] != "spec") {
		return podTemplate, false
	}
	template, _ := value.Lookup(d.of.Tree(), d.from...)
	reached, _ := value.Translate(path, d.Object.Tree(), template)
	own, _ := value.Translate(path, d.Object.Tree(), d.Object.Tree())
	inItem := slices.ContainsFunc(own[min(len(reached), len(own)):], value.IsIndex) // as in a container that was injected
	if len(reached) < len(own) && (len(own) == len(path) || inItem) {
		return slices.Concat(d.from, reached), false
	}
	return slices.Concat(d.from, reached, path[len(reached):]), written
}
