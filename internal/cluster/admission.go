package cluster

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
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
	// byController marks the background controller's own writes.
	byController bool
}

// Apply creates or updates objects as one batch, and returns their reviews.
// CRDs and Namespaces go first. No rule sees a verdict from its own wave, so the
// order of the objects does not matter.
func (c *Cluster) Apply(objects []*kube.Object) []*rule.Review {
	c.learnKinds(objects)
	var foundations, rest []*kube.Object
	for _, o := range objects {
		if o.IsCRD() || o.IsNamespace() {
			foundations = append(foundations, o)
		} else {
			rest = append(rest, o)
		}
	}
	reviews := append(c.wave(foundations), c.wave(rest)...)
	c.drain()
	return reviews
}

// wave admits objects together. It empties the slice.
func (c *Cluster) wave(objects []*kube.Object) []*rule.Review {
	batch := make([]*admission, len(objects))
	parallel.For(c.opts.Workers, len(objects), func(i int) {
		batch[i], objects[i] = c.newWrite(objects[i], c.opts.User), nil // its written form can go
	})
	slices.SortStableFunc(batch, func(a, b *admission) int { return compareObjects(a.Subject(), b.Subject()) })

	if len(c.set.All(rule.Mutate))+len(c.set.All(rule.VerifyImages)) > 0 {
		c.staged(batch, c.mutate)
		for _, a := range batch {
			if a.Subject().Key != a.review.Submitted.Key { // a mutation renamed it
				c.restore(a, a.review.Submitted.Key)
				a.stored = c.store.get(a.Subject().Key)
			}
		}
	} else {
		parallel.For(c.opts.Workers, len(batch), func(i int) { batch[i].undergo(c.mutate, nil) })
	}
	c.staged(batch, c.validate)

	reviews := make([]*rule.Review, len(batch))
	for i, a := range batch {
		if reviews[i] = a.review; a.review.Denied() {
			c.restore(a, a.Subject().Key)
		}
	}
	for _, a := range batch {
		c.commit(a)
	}
	return reviews
}

// staged puts the batch into the store, where lookups find it, and runs a stage on each request.
func (c *Cluster) staged(batch []*admission, stage func(*admission, rule.World)) {
	for i, a := range batch {
		if !a.persists() {
			continue
		}
		c.store.put(a.Object)
		switch key := a.Object.Key; {
		case i == 0 || batch[i-1].Subject().Key != key:
			delete(c.copies, key)
		case c.copies[key] == nil:
			c.copies[key] = []*kube.Object{batch[i-1].Subject(), a.Object}
		default:
			c.copies[key] = append(c.copies[key], a.Object)
		}
	}
	parallel.ForWorker(c.opts.Workers, len(batch), func() func(int) {
		world := &view{Cluster: c}
		return func(i int) {
			world.self, world.old, world.from = batch[i].Subject(), batch[i].stored, batch[i].Subject().Source
			batch[i].undergo(stage, world)
		}
	})
}

// undergo runs a stage with the request's objects open, and leaves all that the run will keep at rest.
func (a *admission) undergo(stage func(*admission, rule.World), world rule.World) {
	old := a.Old
	a.Request = a.Open()
	stage(a, world)
	a.Old, a.Object = old, a.Object.Rest()
	restReview(a.review, a.Subject())
}

// persists reports whether the request writes an object of its own.
func (a *admission) persists() bool { return a.Object != nil && a.Subresource == "" }

func (c *Cluster) restore(a *admission, key kube.Key) {
	switch {
	case !a.persists():
	case a.stored != nil:
		c.store.put(a.stored)
	default:
		c.store.remove(key)
	}
}

// newWrite returns the CREATE or UPDATE request that stores an object.
func (c *Cluster) newWrite(written *kube.Object, user *rule.User) *admission {
	o := c.arriving(written)
	a := c.newRequest(rule.Create, o, user)
	if twin := c.store.get(o.Key); twin != nil && a.persists() && value.StringAt(written.Tree(), "metadata", "name") != "" {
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
	} else if parent, name, ok := kube.SubresourceOf(o.GVK()); ok && !c.opts.Suite {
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
	c.rulesFor(&a.Request).Mutate(c.env(a, world), a.review, c.withDefaults)
	if a.Object == nil {
		return
	}
	if a.persists() && !c.opts.Suite && !a.JSON {
		a.review.Object = c.stamp(a.review.Object, a.stored)
	}
	a.Object = a.review.Object
}

// restReview puts each form of the object at rest. That of the last one is given.
func restReview(review *rule.Review, last *kube.Object) {
	rest := func(o *kube.Object) *kube.Object {
		if o == review.Object {
			return last
		}
		return o.Rest()
	}
	for _, result := range review.Results {
		if result.Detail != nil && result.Detail.Patched != nil {
			result.Detail.Patched = rest(result.Detail.Patched)
		}
	}
	review.Submitted, review.Object = rest(review.Submitted), last
}

// dropEarlierForms lets go of what only serves to tell where a finding's value came from.
func dropEarlierForms(review *rule.Review) {
	if review.Trace != nil || slices.ContainsFunc(review.Results, rule.Result.IsFinding) {
		return
	}
	review.Submitted = review.Object
	for _, result := range review.Results {
		if result.Detail != nil && result.Detail.Patched != nil {
			result.Detail.Patched = review.Object
		}
	}
}

func (c *Cluster) validate(a *admission, world rule.World) {
	set, env := c.rulesFor(&a.Request), c.env(a, world)
	set.Judge(rule.Validate, env, a.review)
	if a.review.Denial = engine.Denial(&a.Request, a.review.Results); !a.review.Denied() {
		c.findTriggered(a, set, env)
	}
	dropEarlierForms(a.review)
}

// admit takes a single request through admission, without storing anything.
func (c *Cluster) admit(a *admission) {
	a.undergo(func(a *admission, world rule.World) {
		c.mutate(a, world)
		c.validate(a, world)
	}, c.worldOf(a.Subject()))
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
