// Package apiserver takes requests through admission into a store, and answers the
// lookups of rules from it. Controllers learn of each admitted request through Watch.
// A Server belongs to one goroutine, and uses the other cores itself where the
// outcome cannot depend on their number.
package apiserver

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/cluster/rbac"
	"github.com/kpol-dev/kpol/internal/cluster/store"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Options describe a server.
type Options struct {
	Now       time.Time
	Workers   int
	Client    Client
	Admission Admission
	Outside   Outside
}

// Client says how the manifests are sent.
type Client struct {
	Namespace string     // for objects that name none; "default" if empty
	User      *rule.User // may be nil
	// Operation replaces CREATE for objects without a twin, each being its own old object.
	Operation rule.Operation
	// Subresources says which kinds of object are requests to another kind's subresource.
	Subresources map[schema.GroupVersionKind]Subresource
}

// Subresource is a part of a parent kind, such as a Deployment's scale.
type Subresource struct {
	Parent kube.Kind
	Name   string
}

// Admission says what requests go through.
type Admission struct {
	// NoDefaults leaves objects as they are written, and unchecked.
	NoDefaults bool
	Validation Validation
	Version    kube.Version // zero for the latest
	// Gates run before any policy. They may refuse a request, but not change it.
	Gates       []Step
	Filters     Filters
	Conventions rule.Conventions
	// NamespacedHTTP is that of rule.Options.
	NamespacedHTTP bool
	// Timed records how long each result took.
	Timed bool
	// Explain says which objects' requests are traced. It may be nil.
	Explain func(kube.Key) bool
}

// Server is the API server of one cluster, with the policies as its webhooks.
type Server struct {
	Options
	Store *store.Store
	// Policies judge the requests. Whoever replaces them tells the controllers.
	Policies *engine.Set
	// Log is what has happened. The controllers add to it too.
	Log outcome.Record
	// Holders is nil if workloads create nothing.
	Holders Holders

	findings *rule.Pool
	bindings *rbac.Index
	// lastUser spares each request of a batch a copy of its own.
	lastUser atomic.Pointer[boundUser]
	// observedClaims holds the claims whose status a real cluster wrote. The others are taken to be bound.
	observedClaims map[kube.Key]bool
	// overQuota holds the objects that are stored only because refusals are warnings, and so use no quota.
	overQuota map[kube.Key]bool
	chain     chain
	watchers  []func(*Request)
	timestamp any // Now, as objects carry it
	// assumed holds the undefined namespaces on which a selector was judged.
	assumed sync.Map
	// undefined is the first custom resource that a rule looked up in vain, for want of its CRD.
	undefined atomic.Pointer[schema.GroupResource]
}

// New returns a server without policies.
func New(objects *store.Store, opts Options) *Server {
	opts.Admission.Version = cmp.Or(opts.Admission.Version, kube.Latest())
	s := &Server{
		Options: opts, Store: objects, chain: chainFor(opts.Admission), bindings: rbac.NewIndex(objects), findings: rule.NewPool(),
		observedClaims: map[kube.Key]bool{}, overQuota: map[kube.Key]bool{},
	}
	s.SetClock(opts.Now)
	s.Policies, _ = s.Compile(nil)
	return s
}

// SetClock makes it the given time.
func (s *Server) SetClock(now time.Time) { s.Now, s.timestamp = now, now.UTC().Format(time.RFC3339) }

// Watch has each admitted request passed to the watchers, in order, once the store shows its effect.
func (s *Server) Watch(watchers ...func(*Request)) { s.watchers = append(s.watchers, watchers...) }

// Place gives an object the namespace that it would be stored in.
func (s *Server) Place(o *kube.Object) *kube.Object {
	return s.Store.Catalog().Place(o, cmp.Or(s.Client.Namespace, "default"))
}

// Compile compiles the policies and companions among docs for this server, and installs nothing.
func (s *Server) Compile(docs []*kube.Object) (*engine.Set, diag.List) {
	placed := make([]*kube.Object, len(docs))
	for i, doc := range docs {
		placed[i] = s.Place(doc)
	}
	return engine.Compile(placed, engine.Options{
		Options: rule.Options{Catalog: s.Store.Catalog(), Conventions: s.Admission.Conventions, NamespacedHTTP: s.Admission.NamespacedHTTP},
		Workers: s.Workers, Timed: s.Admission.Timed,
	})
}

// PoliciesFor returns the policies that see a request. Kyverno's filters do not bind Kubernetes' own.
func (s *Server) PoliciesFor(request *rule.Request) *engine.Set {
	if s.Admission.Filters.Hides(request) {
		return s.Policies.BuiltIn()
	}
	return s.Policies
}

// Seed stores objects that exist already, and returns them as stored, in key order.
// They are not admitted, and no watcher hears of them.
func (s *Server) Seed(objects []*kube.Object) []*kube.Object {
	s.Store.LearnKinds(objects)
	stored, withDefaults := make([]*kube.Object, len(objects)), s.defaults()
	parallel.For(s.Workers, len(objects), func(i int) {
		o := withDefaults(s.Place(objects[i]))
		if !s.Admission.Conventions.NoServerFields {
			o = stamp(o, s.timestamp)
		}
		o.Release()
		stored[i] = o
	})
	for i, o := range stored {
		if o.Group == "" && o.Kind == "PersistentVolumeClaim" {
			_, hasStatus := objects[i].Lookup("status", "phase")
			uid, _ := objects[i].Lookup("metadata", "uid")
			s.observedClaims[o.Key] = hasStatus && uid != o.Key.UID() // which marks what an earlier run wrote
		}
	}
	for _, o := range kube.Sort(stored) {
		s.Store.Define(o)
	}
	return stored
}

// SeedKinds stores an edit of each CRD that the store knows. Those are large, and all clusters
// share what is compiled from them, so unlike Seed it gives no defaults and leaves the kinds alone.
func (s *Server) SeedKinds(edit func(crd *kube.Object) *kube.Object) {
	for _, crd := range s.Store.CRDs() {
		s.Store.Put(stamp(edit(crd), s.timestamp))
	}
}

// defaults returns the edit that gives an object the defaults of its kind as it is known now.
func (s *Server) defaults() func(*kube.Object) *kube.Object {
	catalog, none := s.Store.Catalog(), s.Admission.NoDefaults
	return func(o *kube.Object) *kube.Object {
		if none {
			return o
		}
		return registry.Default(catalog, o)
	}
}

// Note records a controller's failure, if there is one, that no UpdateRequest carries.
func (s *Server) Note(err error) { s.Log.Diagnostics.Add(diag.Pos{}, "controller", err) }

// Diagnostics returns those of the log, and a warning for each namespace whose labels were assumed.
func (s *Server) Diagnostics() diag.List {
	problems := slices.Clone(s.Log.Diagnostics)
	s.assumed.Range(func(name, _ any) bool {
		problems.Warnf(diag.Pos{}, "namespace",
			"a namespace selector was judged on namespace %s, which no input defines, so it has only the label %s", name, nameLabel)
		return true
	})
	return problems
}

// Forget empties the log.
func (s *Server) Forget() {
	s.Log = outcome.Record{}
	s.assumed.Clear()
}
