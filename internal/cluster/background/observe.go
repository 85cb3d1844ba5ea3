package background

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

// Observe is the watcher that turns an admitted request into UpdateRequests.
func (c *Controller) Observe(request *apiserver.Request) {
	if request.Operation == rule.Create && len(request.Triggered) == 0 {
		return
	}
	var generating []outcome.Job
	for _, r := range request.Triggered {
		job, meta := outcome.Job{Rule: r, Trigger: request.Subject()}, r.Meta()
		switch {
		case request.Operation == rule.Delete && !meta.OnDelete:
		case meta.Phase == rule.Generate:
			generating = append(generating, job)
		default:
			c.enqueue([]outcome.Job{job}, request, triggerReason(request))
		}
	}
	c.enqueueByPolicy(generating, request, triggerReason(request))
	if request.Stored == nil || c.server.Admission.Filters.Hides(&request.Request) {
		return
	}
	if request.Operation == rule.Delete {
		c.enqueueByPolicy(c.abandoned(request), request, "its trigger was deleted")
	} else {
		c.enqueueByPolicy(c.abandoned(request), request, "its trigger no longer matches")
	}
	if !request.ByKyverno() {
		c.repairDownstream(request)
		c.followSource(request)
	}
}

func triggerReason(request *apiserver.Request) string {
	switch request.Operation {
	case rule.Create:
		return "its trigger was created"
	case rule.Delete:
		return "its trigger was deleted"
	}
	return "its trigger changed"
}

// enqueueByPolicy makes one request for each run of jobs of one policy.
func (c *Controller) enqueueByPolicy(jobs []outcome.Job, cause *apiserver.Request, reason string) {
	for len(jobs) > 0 {
		policy := jobs[0].Rule.Meta().Policy
		n := slices.IndexFunc(jobs, func(j outcome.Job) bool { return j.Rule.Meta().Policy != policy })
		if n < 0 {
			n = len(jobs)
		}
		c.enqueue(jobs[:n], cause, reason)
		jobs = jobs[n:]
	}
}

// abandoned returns a deletion for each synchronized rule whose trigger the request ends.
func (c *Controller) abandoned(request *apiserver.Request) []outcome.Job {
	var jobs []outcome.Job
	for _, r := range c.server.Policies.Select(rule.Generate, &rule.Env{Request: request.Request}) {
		meta := r.Meta()
		if !meta.Synchronize || request.ByKyverno() && !meta.FollowsController || len(c.madeFor(meta, triggeredBy, request.Stored.UID())) == 0 {
			continue
		}
		env := c.server.Env(request)
		if env.Trace = nil; endsTrigger(r.(rule.Deferred), request, env) {
			jobs = append(jobs, outcome.Job{Rule: r.(rule.Deferred), Trigger: request.Subject(), DeleteDownstream: true})
		}
	}
	return jobs
}

func endsTrigger(r rule.Deferred, request *apiserver.Request, env *rule.Env) bool {
	meta, triggered := r.Meta(), slices.Contains(request.Triggered, r)
	switch {
	case request.Operation == rule.Delete && meta.OnDelete:
		return false
	case request.Operation == rule.Delete:
		return triggered || meta.Policy.Family != rule.Classic
	case triggered:
		return false
	}
	// A lookup that fails says nothing about the trigger, so it must not cause a deletion.
	if now := engine.Triggers(r, env); now.Status == rule.Error || now.Cause == rule.CauseException {
		return false
	}
	return meta.Policy.Family != rule.Classic || engine.Triggers(r, env.WithObject(request.Stored)).Status == rule.Pass
}

// repairDownstream undoes a user's edit or deletion of a synchronized object.
func (c *Controller) repairDownstream(request *apiserver.Request) {
	r := c.makerOf(request.Stored)
	if r == nil || !r.Meta().Synchronize || slices.Contains(request.Triggered, r) || !c.store.HasNamespace(request.Stored.Namespace) {
		return
	}
	reason := "it was edited, and its rule synchronizes"
	if request.Operation == rule.Delete {
		reason = "it was deleted, and its rule synchronizes"
	}
	trigger := c.triggerOf(request.Stored)
	switch {
	case r.Meta().Policy.Family != rule.Classic:
		c.repair(request.Stored.WithTree(request.Stored.Content()), outcome.Change{Rule: r.Meta(), Trigger: trigger, Reason: reason})
	case trigger != nil:
		c.enqueueStillMatching([]outcome.Job{{Rule: r, Trigger: trigger}}, reason)
	}
}

// followSource carries a user's edit or deletion of a clone source over to its synchronized copies.
func (c *Controller) followSource(request *apiserver.Request) {
	if !slices.ContainsFunc(c.server.Policies.All(rule.Generate), func(r rule.Rule) bool { return r.Meta().Synchronize }) {
		return
	}
	deleted := request.Operation == rule.Delete
	for _, copied := range c.linked(clonedFrom, request.Stored.UID()) {
		r, trigger := c.makerOf(copied), c.triggerOf(copied)
		if r == nil || !r.Meta().Synchronize || slices.Contains(request.Triggered, r) && !deleted {
			continue
		}
		switch change := (outcome.Change{Rule: r.Meta(), Trigger: trigger, Reason: "its source changed"}); {
		case r.Meta().Policy.Family != rule.Classic && deleted:
			change.Reason = "its source was deleted"
			c.server.Note(c.erase(copied, change))
		case r.Meta().Policy.Family != rule.Classic:
			c.repair(recopied(copied, request.Object), change)
		case trigger == nil:
		case deleted:
			c.enqueue([]outcome.Job{{Rule: r, Trigger: trigger, DeleteDownstream: true, Only: copied.GroupKind()}}, nil, "its source was deleted")
		default:
			c.enqueueStillMatching([]outcome.Job{{Rule: r, Trigger: trigger}}, change.Reason)
		}
	}
}

// recopied returns a copy with its source's content and its own metadata.
func recopied(copied, source *kube.Object) *kube.Object {
	metadata := value.MapAt(copied.Content(), "metadata")
	if annotations := source.Annotations(); annotations != nil {
		metadata = value.With(metadata, map[string]any(annotations), "annotations")
	}
	return copied.WithTree(value.With(source.Tree(), metadata, "metadata"))
}

// enqueueStillMatching queues those jobs of one policy whose triggers match outside admission.
func (c *Controller) enqueueStillMatching(jobs []outcome.Job, reason string) {
	jobs = slices.DeleteFunc(jobs, func(job outcome.Job) bool {
		status := engine.Triggers(job.Rule, c.server.BackgroundEnv(job.Trigger)).Status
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
