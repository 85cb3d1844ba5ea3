// Package cluster is an in-memory Kubernetes cluster with Kyverno installed: a
// store, admission, the UpdateRequest queue and the controllers that work it.
// Every method returns with the queue drained. A Cluster belongs to one goroutine,
// and uses the other cores itself where the outcome cannot depend on their number.
package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Options describe a cluster.
type Options struct {
	Now       time.Time
	Workers   int
	Namespace string     // for objects that name none; "default" if empty
	User      *rule.User // who sends the requests; may be nil
	// CRDs are known before they are stored. Other kinds of object are ignored.
	CRDs []*kube.Object
	// NoDefaults leaves objects as they are written.
	NoDefaults bool
	// Complete says that the store is the whole cluster, so that what it lacks does not exist.
	// Otherwise any namespace exists until it is deleted, and a GlobalContextEntry may be elsewhere.
	Complete bool
	Config   Config
	// FilterScans makes background scans obey the resource filters too.
	FilterScans bool
	Outside     Outside

	// Values returns the variables to inject into a classic rule. It may be nil.
	Values func(*rule.Meta, *kube.Object) rule.Values
	// Operation replaces CREATE for objects without a twin, each being its own old object.
	Operation rule.Operation
	// Subresources says which kinds of object are requests to another kind's subresource.
	Subresources map[schema.GroupVersionKind]Subresource

	Conventions rule.Conventions
	// Timed records how long each result took.
	Timed bool
	// Explain says which objects' requests are traced. It may be nil.
	Explain func(*kube.Object) bool
}

// Subresource is a part of a parent kind, such as a Deployment's scale.
type Subresource struct {
	Parent kube.Kind
	Name   string
}

// Cluster is the cluster.
type Cluster struct {
	opts      Options
	now       time.Time
	timestamp any // now, as objects carry it
	crds      map[string]*kube.Object
	catalog   *kube.Catalog
	store     store
	set       *engine.Set
	// copies holds every copy of the objects that a batch defined more than once. The store has only one.
	copies map[kube.Key][]*kube.Object
	// gone holds the namespaces that were deleted.
	gone map[string]bool
	// frugal is set once the cluster has been given an object at rest. Then it keeps all its own so.
	frugal bool
	// assumed holds the undefined namespaces on which a selector was judged.
	assumed sync.Map

	queue
	log rule.Outcome
}

// New returns a cluster without objects or policies.
func New(opts Options) *Cluster {
	opts.Namespace = cmp.Or(opts.Namespace, "default")
	c := &Cluster{opts: opts, crds: map[string]*kube.Object{}, copies: map[kube.Key][]*kube.Object{}, gone: map[string]bool{}}
	c.setClock(opts.Now)
	c.learnKinds(opts.CRDs)
	c.set, _ = c.compile(nil)
	return c
}

func (c *Cluster) learnKinds(objects []*kube.Object) {
	learned := false
	for _, o := range objects {
		if o.IsCRD() && c.crds[o.Name] != o {
			c.crds[o.Name], learned = o, true
		}
	}
	if learned {
		c.catalog = kube.NewCatalog(sortedByKey(slices.Collect(maps.Values(c.crds))))
	}
}

func sortedByKey(objects []*kube.Object) []*kube.Object {
	slices.SortFunc(objects, compareObjects)
	return objects
}

// compareObjects orders by key, and copies of one object by where they were written.
func compareObjects(a, b *kube.Object) int {
	if order := a.Compare(b.Key); order != 0 || a.Source == nil || b.Source == nil {
		return order
	}
	x, y := a.Source, b.Source
	return cmp.Or(cmp.Compare(a.Root(), b.Root()), cmp.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
}

// Catalog returns the kinds that the cluster knows.
func (c *Cluster) Catalog() *kube.Catalog { return c.catalog }

// Now returns the time on the cluster's clock.
func (c *Cluster) Now() time.Time { return c.now }

// Seed stores objects that exist already, and returns them as stored, in key order.
// They are not admitted and trigger nothing.
func (c *Cluster) Seed(objects []*kube.Object) []*kube.Object {
	c.receive(objects)
	stored := make([]*kube.Object, len(objects))
	parallel.For(c.opts.Workers, len(objects), func(i int) {
		stored[i] = c.kept(c.stamp(c.withDefaults(c.Place(objects[i].Open())), nil))
	})
	for _, o := range sortedByKey(stored) {
		c.store.put(o)
	}
	return stored
}

// Objects returns every stored object in key order.
func (c *Cluster) Objects() []*kube.Object { return c.store.all() }

// Get returns a stored object, or nil.
func (c *Cluster) Get(key kube.Key) *kube.Object { return c.store.get(key) }

// List returns the stored objects of a kind in key order. An empty namespace means all.
func (c *Cluster) List(kind schema.GroupKind, namespace string) []*kube.Object {
	return c.store.list(kind, namespace).objects
}

// World returns the cluster as rules see it.
func (c *Cluster) World() rule.World { return &view{Cluster: c} }

// worldOf returns the cluster as the rules that judge an object see it.
func (c *Cluster) worldOf(o *kube.Object) rule.World { return &view{Cluster: c, from: o} }

func (c *Cluster) namespaceExists(name string) bool {
	return name == "" || c.store.get(kube.NamespaceKey(name)) != nil || !c.opts.Complete && !c.gone[name]
}

// Outcome returns all that has happened since the cluster was made or last asked to Forget.
func (c *Cluster) Outcome() *rule.Outcome {
	outcome := c.log
	outcome.Now, outcome.Policies = c.now, c.set.Policies
	outcome.Objects = slices.DeleteFunc(c.store.all(), engine.Takes)
	outcome.Diagnostics = slices.Clone(outcome.Diagnostics)
	c.assumed.Range(func(name, _ any) bool {
		outcome.Diagnostics.Warnf(diag.Pos{}, "namespace",
			"a namespace selector was judged on namespace %s, which no input defines, so it has only the label %s", name, nameLabel)
		return true
	})
	return &outcome
}

// Forget empties the record of what has happened, and keeps the cluster's content.
func (c *Cluster) Forget() {
	c.log = rule.Outcome{}
	c.assumed.Clear()
}
