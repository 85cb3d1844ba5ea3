package cluster

import (
	"strings"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// admission is a request on its way through the API server.
type admission struct {
	rule.Request
	review *rule.Review
	// stored is what the store held under the object's key before.
	stored *kube.Object
	// triggered holds the Deferred rules for which the request queues work.
	triggered []rule.Deferred
	validated bool
	// byController marks the background controller's own writes.
	byController bool
}

// persists reports whether the request writes an object of its own.
func (a *admission) persists() bool { return a.Object != nil && a.Subresource == "" }

// newWrite returns the CREATE or UPDATE request that stores an object.
func (c *Cluster) newWrite(written *kube.Object, user *rule.User) *admission {
	o := c.arriving(written)
	a := c.newRequest(rule.Create, o, user)
	if twin := c.store.get(o.Key); twin != nil && a.persists() && hasOwnName(written) {
		a.stored = twin
	}
	switch {
	case a.stored != nil:
		a.Operation, a.Old = rule.Update, a.stored
		a.Object = inherit(o, a.stored)
	case c.opts.Operation != "" && user == c.opts.User:
		a.as(c.opts.Operation)
	}
	a.review.Operation, a.review.Submitted = a.Operation, a.Subject()
	return a
}

// hasOwnName is false for an object that goes by its generateName, and so is always a new one.
func hasOwnName(o *kube.Object) bool {
	name, _ := o.Lookup("metadata", "name")
	return value.StringAt(name) != ""
}

// as makes the request another operation, with its object as the old one too.
func (a *admission) as(operation rule.Operation) {
	a.Operation, a.review.Operation = operation, operation
	switch operation {
	case rule.Update:
		a.Old = a.Object
	case rule.Delete:
		a.Old, a.Object = a.Object, nil
	}
}

func (c *Cluster) newRequest(operation rule.Operation, o *kube.Object, user *rule.User) *admission {
	a := &admission{
		Request: rule.Request{Operation: rule.Create, Object: o, Kind: c.catalog.Kind(o.GVK()), User: user},
		review:  &rule.Review{Submitted: o, Object: o},
	}
	if sub, ok := c.opts.Subresources[o.GVK()]; ok {
		a.Kind, a.Subresource = sub.Parent, sub.Name
	} else if parent, name, ok := kube.SubresourceOf(o.GVK()); ok && !c.opts.Conventions.NoImpliedSubresources {
		a.Kind, a.Subresource = parent, name
		if strings.HasSuffix(o.Kind, "Options") {
			operation = rule.Connect
		}
	}
	a.as(operation)
	if c.opts.Explain != nil && c.opts.Explain(o) {
		a.review.Trace = &rule.Trace{}
	}
	return a
}

func (c *Cluster) env(a *admission, world rule.World) *rule.Env {
	return &rule.Env{Request: a.Open(), World: world, Trace: a.review.Trace, Values: c.opts.Values}
}

// rulesFor returns the policies that see the request. Kyverno's filters do not bind Kubernetes' own.
func (c *Cluster) rulesFor(request *rule.Request) *engine.Set {
	if c.opts.Config.hides(request) {
		return c.set.BuiltIn()
	}
	return c.set
}

func (c *Cluster) mutate(a *admission, world rule.World) {
	c.rulesFor(&a.Request).Mutate(c.env(a, world), a.review, c.withDefaultsAgain)
	if a.Object == nil {
		return
	}
	if a.persists() && !a.JSON {
		a.review.Object = c.stamp(a.review.Object, a.stored)
	}
	a.Object = a.review.Object
}

func (c *Cluster) validate(a *admission, world rule.World) {
	set, env := c.rulesFor(&a.Request), c.env(a, world)
	if judge(a, set, env); !a.review.Denied() {
		c.findTriggered(a, set, env)
	}
	a.validated = true
}

func judge(a *admission, set *engine.Set, env *rule.Env) {
	set.Judge(rule.Validate, env, a.review)
	engine.Attribute(a.review)
	a.review.Denial = engine.Denial(&a.Request, a.review.Results)
}

// admit takes a single request through admission, without storing anything.
func (c *Cluster) admit(a *admission) {
	world := c.worldOf(a.Subject())
	c.whileOpen(a, func() {
		c.mutate(a, world)
		c.validate(a, world)
	})
}

// commit records a judged request and, unless it was denied, carries it out.
func (c *Cluster) commit(a *admission) {
	c.log.Reviews = append(c.log.Reviews, a.review)
	switch {
	case a.review.Denied():
		return
	case a.persists():
		if c.store.put(a.Object); a.byController {
			delete(c.copies, a.Object.Key)
		}
		if a.Object.IsNamespace() {
			delete(c.gone, a.Object.Name)
		}
	case a.Operation == rule.Delete && a.stored != nil:
		c.store.remove(a.stored.Key)
		delete(c.copies, a.stored.Key)
	}
	c.observe(a)
}
