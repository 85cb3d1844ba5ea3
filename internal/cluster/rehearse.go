package cluster

import (
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// EnvOf returns what a rule would see of the request that creates an object.
// One without a kind counts as a JSON payload.
func (c *Cluster) EnvOf(o *kube.Object) *rule.Env {
	if o.Kind == "" {
		return c.env(newPayload(o), c.World())
	}
	o = c.arriving(o)
	return c.env(c.newRequest(rule.Create, o, c.opts.User), &view{Cluster: c, self: o, from: o})
}

// Rehearse returns the review that each object would get if it were created anew. Nothing changes.
func (c *Cluster) Rehearse(objects []*kube.Object) []*rule.Review {
	reviews := make([]*rule.Review, len(objects))
	parallel.ForWorker(c.opts.Workers, len(objects), func() func(int) {
		world := &view{Cluster: c}
		return func(i int) {
			o := c.arriving(objects[i])
			a := c.newRequest(rule.Create, o, c.opts.User)
			world.self, world.from = o, o
			c.whileOpen(a, func() {
				c.mutate(a, world)
				judge(a, c.rulesFor(&a.Request), c.env(a, world))
			})
			reviews[i] = a.review
		}
	})
	return reviews
}
