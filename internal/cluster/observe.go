package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file turns admitted requests into UpdateRequests.

func (c *Cluster) findTriggered(a *admission, set *engine.Set, env *rule.Env) {
	if a.byController {
		set = set.FollowingController()
	}
	a.triggered = append(set.Triggered(rule.Generate, env, a.review), set.Triggered(rule.MutateExisting, env, a.review)...)
}

func (c *Cluster) observe(a *admission) {
	if a.Operation == rule.Create && len(a.triggered) == 0 {
		return
	}
	var generating []rule.Job
	for _, r := range a.triggered {
		job, meta := rule.Job{Rule: r, Trigger: a.Subject()}, r.Meta()
		switch {
		case a.Operation == rule.Delete && !meta.OnDelete:
		case meta.Phase == rule.Generate:
			generating = append(generating, job)
		default:
			c.enqueue([]rule.Job{job}, a, triggerReason(a))
		}
	}
	c.enqueueByPolicy(generating, a, triggerReason(a))
	if a.stored == nil || c.opts.Config.hides(&a.Request) {
		return
	}
	if a.Operation == rule.Delete {
		c.enqueueByPolicy(c.abandoned(a), a, "its trigger was deleted")
	} else {
		c.enqueueByPolicy(c.abandoned(a), a, "its trigger no longer matches")
	}
	if !a.byController {
		c.repairDownstream(a)
		c.followSource(a)
	}
}

func triggerReason(a *admission) string {
	switch a.Operation {
	case rule.Create:
		return "its trigger was created"
	case rule.Delete:
		return "its trigger was deleted"
	}
	return "its trigger changed"
}

// enqueueByPolicy makes one request for each run of jobs of one policy.
func (c *Cluster) enqueueByPolicy(jobs []rule.Job, cause *admission, reason string) {
	for len(jobs) > 0 {
		policy := jobs[0].Rule.Meta().Policy
		n := slices.IndexFunc(jobs, func(j rule.Job) bool { return j.Rule.Meta().Policy != policy })
		if n < 0 {
			n = len(jobs)
		}
		c.enqueue(jobs[:n], cause, reason)
		jobs = jobs[n:]
	}
}

// abandoned returns a deletion for each synchronized rule whose trigger the request ends.
func (c *Cluster) abandoned(a *admission) []rule.Job {
	var jobs []rule.Job
	for _, r := range c.set.Select(rule.Generate, &rule.Env{Request: a.Request}) {
		meta := r.Meta()
		if !meta.Synchronize || a.byController && !meta.FollowsController || len(c.madeFor(meta, triggeredBy, a.stored.UID())) == 0 {
			continue
		}
		env := c.env(a, c.worldOf(a.Subject()))
		if env.Trace = nil; endsTrigger(r.(rule.Deferred), a, env) {
			jobs = append(jobs, rule.Job{Rule: r.(rule.Deferred), Trigger: a.Subject(), DeleteDownstream: true})
		}
	}
	return jobs
}

func endsTrigger(r rule.Deferred, a *admission, env *rule.Env) bool {
	meta, triggered := r.Meta(), slices.Contains(a.triggered, r)
	switch {
	case a.Operation == rule.Delete && meta.OnDelete:
		return false
	case a.Operation == rule.Delete:
		return triggered || meta.Policy.Family != rule.Classic
	case triggered:
		return false
	}
	// A lookup that fails says nothing about the trigger, so it must not cause a deletion.
	if now := engine.Triggers(r, env); now.Status == rule.Error || now.Cause == rule.CauseException {
		return false
	}
	return meta.Policy.Family != rule.Classic || engine.Triggers(r, env.WithObject(a.stored)).Status == rule.Pass
}

// repairDownstream undoes a user's edit or deletion of a synchronized object.
func (c *Cluster) repairDownstream(a *admission) {
	r := c.makerOf(a.stored)
	if r == nil || !r.Meta().Synchronize || slices.Contains(a.triggered, r) || !c.namespaceExists(a.stored.Namespace) {
		return
	}
	reason := "it was edited, and its rule synchronizes"
	if a.Operation == rule.Delete {
		reason = "it was deleted, and its rule synchronizes"
	}
	trigger := c.triggerOf(a.stored)
	switch {
	case r.Meta().Policy.Family != rule.Classic:
		c.repair(a.stored.WithTree(Content(a.stored)), rule.Change{Rule: r.Meta(), Trigger: trigger, Reason: reason})
	case trigger != nil:
		c.enqueueStillMatching([]rule.Job{{Rule: r, Trigger: trigger}}, reason)
	}
}

// followSource carries a user's edit or deletion of a clone source over to its synchronized copies.
func (c *Cluster) followSource(a *admission) {
	if !slices.ContainsFunc(c.set.All(rule.Generate), func(r rule.Rule) bool { return r.Meta().Synchronize }) {
		return
	}
	deleted := a.Operation == rule.Delete
	for _, copied := range c.linked(clonedFrom, a.stored.UID()) {
		r, trigger := c.makerOf(copied), c.triggerOf(copied)
		if r == nil || !r.Meta().Synchronize || slices.Contains(a.triggered, r) && !deleted {
			continue
		}
		switch change := (rule.Change{Rule: r.Meta(), Trigger: trigger, Reason: "its source changed"}); {
		case r.Meta().Policy.Family != rule.Classic && deleted:
			change.Reason = "its source was deleted"
			c.note(c.erase(copied, change))
		case r.Meta().Policy.Family != rule.Classic:
			c.repair(recopied(copied, a.Object), change)
		case trigger == nil:
		case deleted:
			c.enqueue([]rule.Job{{Rule: r, Trigger: trigger, DeleteDownstream: true, Only: copied.GroupKind()}}, nil, "its source was deleted")
		default:
			c.enqueueStillMatching([]rule.Job{{Rule: r, Trigger: trigger}}, change.Reason)
		}
	}
}

// recopied returns a copy with its source's content and its own metadata.
func recopied(copied, source *kube.Object) *kube.Object {
	metadata := value.MapAt(Content(copied), "metadata")
	if annotations := source.Annotations(); annotations != nil {
		metadata = value.With(metadata, map[string]any(annotations), "annotations")
	}
	return copied.WithTree(value.With(source.Tree(), metadata, "metadata"))
}

// enqueueStillMatching queues those jobs of one policy whose triggers match outside admission.
func (c *Cluster) enqueueStillMatching(jobs []rule.Job, reason string) {
	jobs = slices.DeleteFunc(jobs, func(job rule.Job) bool {
		status := engine.Triggers(job.Rule, c.backgroundEnv(job.Trigger)).Status
		return status != rule.Pass && status != rule.Error
	})
	size := maxTriggers
	if len(jobs) > 0 && jobs[0].Rule.Meta().Phase == rule.MutateExisting {
		size = 1
	}
	for chunk := range slices.Chunk(jobs, size) {
		c.enqueue(chunk, nil, reason)
	}
}

func (c *Cluster) backgroundEnv(o *kube.Object) *rule.Env {
	return &rule.Env{
		Request: rule.Request{Operation: rule.Create, Object: o.Open(), Kind: c.catalog.Kind(o.GVK()), Background: true},
		World:   c.worldOf(o), Values: c.opts.Values,
	}
}
