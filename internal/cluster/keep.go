package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/redact"
)

// This file decides in what form the cluster holds objects, which is what a large run's memory depends on.

// receive prepares for objects that are about to be stored.
func (c *Cluster) receive(objects []*kube.Object) {
	c.learnKinds(objects)
	c.frugal = c.frugal || slices.ContainsFunc(objects, (*kube.Object).AtRest)
}

// kept returns an object, which may be nil, in the form in which the cluster holds on to it.
func (c *Cluster) kept(o *kube.Object) *kube.Object {
	if c.frugal {
		return o.Rest()
	}
	return o
}

// whileOpen does work with the request's objects open, and leaves them and its review as the cluster keeps them.
func (c *Cluster) whileOpen(a *admission, work func()) {
	old, submitted := a.Old, a.review.Submitted
	firstStage := submitted == a.Subject()
	a.Request = a.Open()
	a.review.Object = a.Subject()
	if firstStage {
		a.review.Submitted = a.Subject()
	}
	work()
	a.Old, a.Object, a.review.Submitted = old, c.kept(a.Object), submitted
	if a.validated {
		dropEarlierForms(a.review)
	}
	c.keepReview(a.review, a.Subject())
}

// keepReview puts each form of the object as the cluster keeps it. That of the last one is given.
func (c *Cluster) keepReview(review *rule.Review, last *kube.Object) {
	keep := func(o *kube.Object) *kube.Object {
		if o == review.Object {
			return last
		}
		return c.kept(o)
	}
	for _, result := range review.Results {
		if result.Detail != nil && result.Detail.Patched != nil {
			result.Detail.Patched = keep(result.Detail.Patched)
		}
	}
	review.Submitted, review.Object = keep(review.Submitted), last
}

// dropEarlierForms lets go of all but the last form of the object. A Secret's are needed to mask its values.
func dropEarlierForms(review *rule.Review) {
	if review.Trace != nil || redact.IsSecret(review.Submitted) {
		return
	}
	review.Submitted = review.Object
	for _, result := range review.Results {
		if result.Detail != nil && result.Detail.Patched != nil {
			result.Detail.Patched = review.Object
		}
	}
}
