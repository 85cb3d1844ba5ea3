package input

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Cluster is all that one cluster is built from. It is only a description: Start makes the cluster.
type Cluster struct {
	Name      string         // "" for what belongs to no named cluster
	Policies  []*kube.Object // with their exceptions and bindings
	Manifests []*kube.Object
	Payloads  []*kube.Object
	Existing  []*kube.Object // stored without admission
	// Params is the part of Existing that lies beside the policies.
	Params  []*kube.Object
	Options cluster.Options

	state []*kube.Object // the part of Existing that --state gives
	asked *queries       // nil unless the manifests are only a part
}

// Start returns a new cluster that has had the policies and the existing objects all
// along. The problems of the policies are added to problems.
func (c *Cluster) Start(problems *diag.List) *cluster.Cluster {
	opts := c.Options
	opts.Name = c.Name
	started := cluster.New(opts)
	problems.Join(started.Install(c.Policies))
	started.Seed(c.Existing)
	if c.asked != nil {
		started.Listen(c.asked.note)
	}
	started.Predates(c.state)
	return started
}

// TakeManifests returns the manifests and keeps no hold on them, so that their
// written forms can be freed as a cluster takes them in.
func (c *Cluster) TakeManifests() []*kube.Object {
	manifests := c.Manifests
	c.Manifests = nil
	return manifests
}

// newCluster gives each document its part. One folder may serve both sides.
func newCluster(name string, policySide, resourceSide []*kube.Object) *Cluster {
	c := &Cluster{Name: name, Policies: append(kube.Filter(policySide, policydoc.Is), kube.Filter(resourceSide, policydoc.IsCompanion)...)}
	// A policy goes by where it is written, since a root on the other side may render it again.
	installed := map[origin]bool{}
	for _, o := range kube.Filter(policySide, policydoc.IsPolicy) {
		installed[originOf(o)] = true
	}
	c.Manifests = kube.Filter(resourceSide, func(o *kube.Object) bool { return !policydoc.IsPolicy(o) || !installed[originOf(o)] })
	// Whatever else lies beside the policies, such as params, is there to be looked up.
	c.assume(kube.Filter(policySide, func(o *kube.Object) bool { return !policydoc.Is(o) }))
	c.Params = slices.Clone(c.Existing)
	return c
}

// origin is where a document is written. All objects of a release are at its line, so for those the name counts too.
type origin struct {
	at   diag.Location
	name string
}

func originOf(o *kube.Object) origin {
	if o.Rendered().Template != "" {
		return origin{o.Pos().Locate(), o.String()}
	}
	return origin{at: o.Pos().Locate()}
}

// furnish adds what all clusters of a run share.
func (c *Cluster) furnish(opts cluster.Options, state, assumed []*kube.Object) {
	c.Existing, c.state = append(c.Existing, state...), state
	c.Policies = append(c.Policies, kube.Filter(state, policydoc.IsCompanion)...)
	c.assume(assumed)
	c.dropNeedlessNamespaces()
	c.Options = opts
	c.Options.Store.Apart = c.rivalry(c.Manifests)
	c.Options.Store.CRDs = kube.Filter(slices.Concat(c.Existing, c.Manifests), func(o *kube.Object) bool { return o.IsCRD() })
}

// assume adds objects to the cluster's content, unless a manifest defines them.
func (c *Cluster) assume(objects []*kube.Object) {
	if len(objects) == 0 {
		return
	}
	defined := make(map[kube.Key]bool, len(c.Manifests))
	for _, o := range c.Manifests {
		defined[o.Key] = defined[o.Key] || !o.Rendered().IfAbsent
	}
	c.Existing = append(c.Existing, kube.Filter(objects, func(o *kube.Object) bool { return !defined[o.Key] })...)
}

// dropNeedlessNamespaces leaves one of the Namespaces that a controller creates if they are absent, and only if they are.
func (c *Cluster) dropNeedlessNamespaces() {
	exists := map[kube.Key]bool{}
	for _, o := range slices.Concat(c.Existing, c.Manifests) {
		if o.IsNamespace() && !o.Rendered().IfAbsent {
			exists[o.Key] = true
		}
	}
	c.Manifests = slices.DeleteFunc(c.Manifests, func(o *kube.Object) (needless bool) {
		if o.Rendered().IfAbsent {
			needless, exists[o.Key] = exists[o.Key], true
		}
		return needless
	})
}
