// Package workload holds Kubernetes' own controllers.
package workload

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/cluster/store"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

const (
	namespaceController = "namespace-controller"
	garbageCollector    = "generic-garbage-collector"
)

// Collector deletes what a deleted object held or owned.
type Collector struct {
	server  *apiserver.Server
	byOwner *store.Index[string]
}

// NewCollector returns a collector for the server, which must be told to watch.
func NewCollector(server *apiserver.Server) *Collector {
	return &Collector{server: server, byOwner: store.NewIndex(server.Store, server.Workers, ownerUIDs)}
}

func owners(o *kube.Object) []any {
	references, _ := o.Lookup("metadata", "ownerReferences")
	return value.ListAt(references)
}

func ownerUIDs(o *kube.Object) (uids []string) {
	for _, owner := range owners(o) {
		uids = append(uids, value.StringAt(owner, "uid"))
	}
	return uids
}

// Observe is the collector's watcher.
func (c *Collector) Observe(r *apiserver.Request) {
	if !r.Deletes() {
		return
	}
	deleted, objects := r.Stored, c.server.Store
	if deleted.IsNamespace() {
		for _, kind := range objects.Kinds() {
			c.erase(r, namespaceController, "its namespace was deleted", objects.List(kind.GroupKind(), deleted.Name).Objects...)
		}
	}
	if deleted.IsCRD() {
		kind := kube.Key{Group: value.StringAt(deleted.Tree(), "spec", "group"), Kind: value.StringAt(deleted.Tree(), "spec", "names", "kind")}
		c.erase(r, garbageCollector, "its CustomResourceDefinition was deleted", objects.List(kind.GroupKind(), "").Objects...)
	}
	for _, o := range c.byOwner.Find(deleted.UID()) {
		others := slices.DeleteFunc(slices.Clone(owners(o)), func(owner any) bool { return value.StringAt(owner, "uid") == deleted.UID() })
		switch {
		case objects.Get(o.Key) == nil:
		case len(others) > 0:
			objects.Put(o.With(others, "metadata", "ownerReferences"))
		case r.Propagation == apiserver.Orphan:
			objects.Put(o.WithTree(value.Without(o.Tree(), "metadata", "ownerReferences")))
		default:
			c.erase(r, garbageCollector, "its owner was deleted", o)
		}
	}
}

func (c *Collector) erase(cause *apiserver.Request, account, reason string, objects ...*kube.Object) {
	by := apiserver.Controller{
		User: rule.ServiceAccountUser("kube-system", account), Change: outcome.Change{Trigger: cause.Stored, Reason: reason},
		WillRetry: cause.By != nil && cause.By.WillRetry,
	}
	for _, o := range objects {
		c.server.Note(c.server.Erase(o, apiserver.Cascade, by))
	}
}
