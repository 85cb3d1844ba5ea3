// Package cluster is an in-memory Kubernetes cluster with Kyverno installed. It wires
// a store, an API server and the controllers that watch it, and is the only caller of
// the engine. Every method returns with the controllers' work done. A Cluster belongs
// to one goroutine.
package cluster

import (
	"slices"
	"time"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/cluster/background"
	"github.com/kpol-dev/kpol/internal/cluster/store"
	"github.com/kpol-dev/kpol/internal/cluster/workload"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
)

// Options describe a cluster.
type Options struct {
	Name      string // "" for the unnamed one
	Now       time.Time
	Workers   int
	Store     store.Options
	Client    apiserver.Client
	Admission apiserver.Admission
	Outside   apiserver.Outside
	// NoPods leaves out what controllers create for workloads.
	NoPods bool
}

// Cluster is one cluster.
type Cluster struct {
	opts       Options
	store      *store.Store
	server     *apiserver.Server
	background *background.Controller
	cleaner    *background.Cleaner
	deriver    *workload.Deriver
	state      []*kube.Object // see Predates
}

// New returns a cluster without objects or policies.
func New(opts Options) *Cluster { return wire(store.New(opts.Store), opts) }

// Blank returns a cluster with the same kinds and policies, no objects, and another client and validation. It compiles nothing.
func (c *Cluster) Blank(client apiserver.Client, validation apiserver.Validation) *Cluster {
	opts := c.opts
	opts.Client, opts.Admission.Validation = client, validation
	blank := wire(c.store.Blank(), opts)
	blank.server.Policies = c.server.Policies
	return blank
}

func wire(objects *store.Store, opts Options) *Cluster {
	server := apiserver.New(objects, apiserver.Options{
		Now: opts.Now, Workers: opts.Workers, Client: opts.Client, Admission: opts.Admission, Outside: opts.Outside,
	})
	c := &Cluster{opts: opts, store: server.Store, server: server, background: background.NewController(server), cleaner: background.NewCleaner(server)}
	// A deletion is logged before those that follow from it.
	server.Watch(c.background.Observe, server.LogChange, workload.NewCollector(server).Observe)
	if c.deriver = workload.NewDeriver(server); !opts.NoPods && !opts.Admission.NoDefaults {
		server.Holders = c.deriver.Holders
		server.Watch(c.deriver.Observe)
	}
	return c
}

// Catalog returns the kinds that the cluster knows.
func (c *Cluster) Catalog() *kube.Catalog { return c.store.Catalog() }

// Place gives an object the namespace that it would be stored in.
func (c *Cluster) Place(o *kube.Object) *kube.Object { return c.server.Place(o) }

// Objects returns every stored object in key order.
func (c *Cluster) Objects() []*kube.Object { return c.store.All() }

// OtherCopies returns those of the objects that are defined more than once which Objects does not.
func (c *Cluster) OtherCopies() []*kube.Object { return c.store.OtherCopies() }

// Get returns a stored object, or nil.
func (c *Cluster) Get(key kube.Key) *kube.Object { return c.store.Get(key) }

// Seed stores objects that exist already, and returns them as stored, in key order.
// They are not admitted and trigger nothing.
func (c *Cluster) Seed(objects []*kube.Object) []*kube.Object { return c.server.Seed(objects) }

// Query describes the objects on which the answer to a lookup may depend.
type Query = store.Query

// Listen has a function told what is looked for among the stored objects from now on. It must be safe for concurrent use.
func (c *Cluster) Listen(asked func(Query)) { c.store.Listen(asked) }

// Predates says which of the seeded objects are a real cluster's state. A policy that is not among
// them as it is now is new to them: the next Apply also runs its rules for existing objects.
func (c *Cluster) Predates(state []*kube.Object) { c.state = state }

// Apply creates or updates objects as one batch, in which their order does not matter, and returns their reviews.
func (c *Cluster) Apply(objects []*kube.Object) []*rule.Review {
	defer c.deriver.Run()
	reviews := c.apply(objects, apiserver.KubectlApply(nil))
	if c.state != nil {
		c.background.CatchUp(c.state)
		c.background.Drain()
		c.state = nil
	}
	return reviews
}

func (c *Cluster) apply(objects []*kube.Object, merge apiserver.Merge) []*rule.Review {
	defer c.background.Drain()
	return c.server.Apply(objects, merge)
}

// UpdateSubresource sends a stored object in a new form to a subresource that takes the whole of it, and returns the review.
func (c *Cluster) UpdateSubresource(o *kube.Object, subresource string) *rule.Review {
	defer c.background.Drain()
	return c.server.UpdateSubresource(o, subresource)
}

// Change is what a GitOps sync does to the manifests that a cluster holds.
type Change struct {
	Applied []*kube.Object
	// Earlier holds the manifests that the stored objects were applied from.
	Earlier []*kube.Object
	// Retracted holds the copies that leave their root while a rival root still defines the object. That is no request.
	Retracted []*kube.Object
	Removed   []kube.Key
}

// Sync carries a change out, and returns the reviews of what it applies. Then every workload
// is followed to its Pods, since those of an untouched one are replaced in time too.
func (c *Cluster) Sync(change Change) []*rule.Review {
	last := make(map[kube.Copy]*kube.Object, len(change.Earlier))
	for _, o := range change.Earlier {
		last[o.Copy()] = o
	}
	reviews := c.apply(change.Applied, apiserver.KubectlApply(last))
	for _, o := range change.Retracted {
		if c.store.Undefine(o) {
			c.deriver.Forget(o)
		}
	}
	c.Delete(change.Removed, apiserver.Cascade)
	c.deriver.RunAll()
	return reviews
}

// Delete deletes those of the objects that exist, and returns their reviews. Namespaces go last.
func (c *Cluster) Delete(keys []kube.Key, propagation apiserver.Propagation) (reviews []*rule.Review) {
	for _, key := range slices.Backward(slices.SortedFunc(slices.Values(keys), kube.Key.Compare)) {
		if o := c.store.Get(key); o != nil {
			reviews = append(reviews, c.server.Delete(o, propagation))
		}
	}
	c.background.Drain()
	return reviews
}

// Scan judges stored objects as the background scan does.
func (c *Cluster) Scan(objects []*kube.Object) { background.Scan(c.server, objects) }

// Advance moves the clock on, and runs the cleanup that falls due meanwhile.
func (c *Cluster) Advance(by time.Duration) {
	from := c.server.Now
	c.server.SetClock(from.Add(by))
	c.cleaner.RunDueSince(from)
	c.background.Drain()
}

// Doomed returns what the cleanup policies and TTL labels would delete if they ran now.
// A rule that cannot be evaluated leaves an error result on the object.
func (c *Cluster) Doomed() []outcome.Change { return c.cleaner.Doomed() }

// Rehearse returns the review that each object would get if it were created anew, with the findings
// on what a workload would create. A generated object is sent by the background controller. Nothing changes.
func (c *Cluster) Rehearse(manifests []*kube.Object, generated ...*kube.Object) []*rule.Review {
	reviews := append(c.server.Rehearse(manifests), c.background.Rehearse(generated)...)
	if c.server.Holders != nil {
		c.deriver.Rehearse(reviews)
	}
	return reviews
}

// Preview judges an object on its own, in every phase, and stores and denies nothing.
func (c *Cluster) Preview(o *kube.Object, operation rule.Operation) *rule.Review {
	return c.server.Preview(o, operation)
}

// PreviewJSON is Preview for a payload that is no Kubernetes object.
func (c *Cluster) PreviewJSON(payload *kube.Object) *rule.Review {
	return c.server.PreviewJSON(payload)
}

// CreationEnv returns what a rule would see of the request that creates an object.
func (c *Cluster) CreationEnv(o *kube.Object) *rule.Env { return c.server.CreationEnv(o) }

// Record returns all that has happened since the cluster was made or last asked to Forget.
func (c *Cluster) Record() *outcome.Record {
	record := c.server.Log
	record.Now, record.Policies, record.Diagnostics = c.server.Now, c.Policies(), c.server.Diagnostics()
	record.Objects = slices.DeleteFunc(c.store.All(), policydoc.Is)
	record.NameAfter(c.opts.Name)
	return &record
}

// Forget empties the record of what has happened, and keeps the cluster's content.
func (c *Cluster) Forget() { c.server.Forget() }
