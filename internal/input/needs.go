package input

import (
	"slices"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// needs says which manifests a run for a commit must admit: those that may be looked for, and those that may have Kyverno write such a one.
type needs struct {
	all     map[cluster.Query]bool
	marks   []string
	writers []writer
	// readsBindings is false if no result rests on the roles that the server looks up for every user.
	readsBindings bool
	asked         queries
}

// queries is a set that is safe for concurrent use.
type queries struct{ set sync.Map }

func (q *queries) note(query cluster.Query) {
	if _, known := q.set.Load(query); !known {
		q.set.Store(query, true)
	}
}

func (c *Cluster) newNeeds(policies lookups) *needs {
	return &needs{
		all: map[cluster.Query]bool{}, writers: c.writers(),
		readsBindings: slices.ContainsFunc(policies, func(l lookup) bool {
			return l.isFor("RoleBinding", "rolebindings") || l.isFor("ClusterRoleBinding", "clusterrolebindings")
		}),
	}
}

func (n *needs) add(queries ...cluster.Query) {
	for _, q := range queries {
		if n.all[q] {
			continue
		}
		if n.all[q] = true; q.Mark != "" { // it is how a controller finds what it wrote itself
			n.marks = append(n.marks, q.Mark)
			continue
		}
		for _, w := range n.writers {
			n.add(w.triggersFor(q)...)
		}
	}
}

// addAsked adds what the cluster's store was asked.
func (n *needs) addAsked() {
	for asked := range n.asked.set.Range {
		if q := asked.(cluster.Query); n.readsBindings || q.Namespace != "" || !strings.HasSuffix(q.Kind, "RoleBinding") {
			n.add(q)
		}
	}
}

// fit reports whether a manifest, in its namespace, is needed.
func (n *needs) fit(o *kube.Object) bool {
	kind, namespace := o.Kind, homeOf(o)
	return n.all[cluster.Query{}] || n.all[cluster.Query{Kind: kind}] || n.all[cluster.Query{Namespace: namespace}] ||
		n.all[cluster.Query{Kind: kind, Namespace: namespace}] ||
		slices.ContainsFunc(n.marks, func(mark string) bool { return strings.Contains(value.JSON(o.Tree()), mark) })
}

// mayTrigger reports whether an object may have Kyverno write another.
func (n *needs) mayTrigger(o *kube.Object) bool {
	return slices.ContainsFunc(n.writers, func(w writer) bool { return slices.Contains(w.triggers, "") || slices.Contains(w.triggers, o.Kind) })
}

// homeOf returns the namespace that an object is in, or that it is.
func homeOf(o *kube.Object) string {
	if o.IsNamespace() {
		return o.Name
	}
	return o.Namespace
}
