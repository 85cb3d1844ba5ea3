package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Scan judges stored objects as the background scan does, and returns the reviews.
func (c *Cluster) Scan(objects []*kube.Object) []*rule.Review {
	reviews := make([]*rule.Review, len(objects))
	parallel.For(c.opts.Workers, len(objects), func(i int) { reviews[i] = c.scanOne(objects[i]) })
	c.log.Reviews = append(c.log.Reviews, reviews...)
	return reviews
}

func (c *Cluster) scanOne(o *kube.Object) *rule.Review {
	review := &rule.Review{Operation: rule.Create, Process: rule.BackgroundScan, Submitted: o, Object: o}
	env := c.backgroundEnv(o)
	set := c.set
	if c.opts.FilterScans {
		set = c.rulesFor(&env.Request)
	}
	for _, phase := range []rule.Phase{rule.Mutate, rule.VerifyImages, rule.Validate} {
		set.Judge(phase, env, review)
	}
	for i, result := range slices.Backward(review.Results) {
		review.Results[i].Denies = false
		if result.Cause == rule.CausePrecondition && result.Rule.Policy.Family != rule.Classic && result.Rule.Phase != rule.Mutate {
			review.Results = slices.Delete(review.Results, i, i+1)
			if c.opts.Timed {
				review.Elapsed = slices.Delete(review.Elapsed, i, i+1)
			}
		}
	}
	c.keepReview(review, o)
	return review
}

// Preview judges an object on its own, in every phase. Nothing is stored, nothing is
// denied, and the results of Deferred rules keep their effects.
func (c *Cluster) Preview(o *kube.Object, operation rule.Operation) *rule.Review {
	return c.preview(c.newRequest(operation, c.withDefaults(c.Place(o)), c.opts.User))
}

// PreviewJSON is Preview for a payload that is no Kubernetes object.
func (c *Cluster) PreviewJSON(payload *kube.Object) *rule.Review {
	return c.preview(newPayload(payload))
}

func newPayload(payload *kube.Object) *admission {
	return &admission{
		Request: rule.Request{Operation: rule.Create, Object: payload, JSON: true},
		review:  &rule.Review{Operation: rule.Create, Submitted: payload},
	}
}

func (c *Cluster) preview(a *admission) *rule.Review {
	c.mutate(a, c.World())
	env := c.env(a, c.worldOf(a.Subject()))
	for phase := rule.Validate; phase < rule.Phases; phase++ {
		c.set.Judge(phase, env, a.review)
	}
	engine.Attribute(a.review)
	c.log.Reviews = append(c.log.Reviews, a.review)
	return a.review
}
