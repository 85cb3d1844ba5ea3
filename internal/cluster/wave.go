package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Apply creates or updates objects as one batch, and returns their reviews.
// CRDs and Namespaces go first. No rule sees a verdict from its own wave, so the
// order of the objects does not matter.
func (c *Cluster) Apply(objects []*kube.Object) []*rule.Review {
	c.receive(objects)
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

	c.mutateAll(batch)
	c.validateAll(batch)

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

func (c *Cluster) mutateAll(batch []*admission) {
	c.stage(batch)
	namespacesSettled := !slices.ContainsFunc(batch, func(a *admission) bool { return a.Subject().IsNamespace() })
	arrivedAs := make([]kube.Key, len(batch))
	parallel.ForWorker(c.opts.Workers, len(batch), func() func(int) {
		world, early := &view{Cluster: c}, earlyValidator{waiting: map[kube.Kind]bool{}}
		return func(i int) {
			a := batch[i]
			arrivedAs[i] = a.Subject().Key
			world.serve(a)
			c.whileOpen(a, func() {
				if c.mutate(a, world); namespacesSettled {
					early.try(a, world)
				}
			})
		}
	})
	for i, a := range batch {
		if a.Subject().Key != arrivedAs[i] { // a mutation renamed it
			c.restore(a, arrivedAs[i])
			a.stored = c.store.get(a.Subject().Key)
		}
	}
}

func (c *Cluster) validateAll(batch []*admission) {
	c.stage(batch)
	parallel.ForWorker(c.opts.Workers, len(batch), func() func(int) {
		world := &view{Cluster: c}
		return func(i int) {
			if a := batch[i]; !a.validated {
				world.serve(a)
				c.whileOpen(a, func() { c.validate(a, world) })
			}
		}
	})
}

// stage puts the batch into the store, where lookups find it.
func (c *Cluster) stage(batch []*admission) {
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
}

func (c *Cluster) restore(a *admission, key kube.Key) {
	switch {
	case !a.persists():
	case a.stored != nil:
		c.store.put(a.stored)
	default:
		c.store.remove(key)
	}
}
