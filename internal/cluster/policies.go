package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

func (c *Cluster) compile(docs []*kube.Object) (*engine.Set, diag.List) {
	placed := make([]*kube.Object, len(docs))
	for i, doc := range docs {
		placed[i] = c.Place(doc)
	}
	return engine.Compile(placed, engine.Options{
		Options: rule.Options{Catalog: c.catalog, Conventions: c.opts.Conventions}, Workers: c.opts.Workers, Timed: c.opts.Timed,
	})
}

// Policies returns the installed policies.
func (c *Cluster) Policies() []*rule.Policy { return c.set.Policies }

// Install makes docs the cluster's policies, exceptions and bindings, and lets the
// controllers react to the difference. What a cluster would refuse is reported,
// and an earlier version of it stays.
func (c *Cluster) Install(docs []*kube.Object) diag.List {
	set, problems := c.compile(docs)
	earlier, current := byKey(c.set.Policies), byKey(set.Policies)
	retargeted := map[kube.Key][]string{}
	accepted, refused := slices.Clone(docs), false
	for i, doc := range docs {
		key := c.Place(doc).Key
		old := earlier[key]
		if old == nil {
			continue
		}
		var err error
		retargeted[key], err = engine.CheckUpdate(old.Object, doc)
		if problems.Add(doc.Pos(), diag.CodePolicy, err); err != nil || current[key] == nil {
			accepted[i], refused = old.Object, true
		}
	}
	if refused {
		set, _ = c.compile(accepted)
		current = byKey(set.Policies)
	}

	before := c.set
	c.set = set
	for _, r := range before.All(rule.Generate) {
		key := r.Meta().Policy.Key
		c.revise(r.(rule.Deferred), current[key], slices.Contains(retargeted[key], r.Meta().Name))
	}
	for _, r := range slices.Concat(set.All(rule.Generate), set.All(rule.MutateExisting)) {
		if policy := r.Meta().Policy; r.Meta().OnExisting && edited(earlier[policy.Key], policy) {
			c.coverExisting(r.(rule.Deferred))
		}
	}
	c.drain()
	return problems
}

func byKey(policies []*rule.Policy) map[kube.Key]*rule.Policy {
	keyed := make(map[kube.Key]*rule.Policy, len(policies))
	for _, p := range policies {
		keyed[p.Key] = p
	}
	return keyed
}

func edited(before, after *rule.Policy) bool {
	return before == nil || after == nil || !value.Equal(before.Tree()["spec"], after.Tree()["spec"])
}

// revise settles what a generate rule made, now that its policy is the given one, or nil.
func (c *Cluster) revise(old rule.Deferred, policy *rule.Policy, retargeted bool) {
	meta := old.Meta()
	if !edited(meta.Policy, policy) {
		return
	}
	made := c.madeFor(meta, madeByPolicy, meta.Policy.Name)
	successor := successorOf(meta, policy)
	switch {
	case successor == nil && policy == nil:
		c.release(old, made, "its policy was deleted")
	case successor == nil:
		c.release(old, made, "its rule was deleted")
	case retargeted:
		for _, o := range made {
			c.store.put(withLabels(o, map[string]any{policyNameLabel: nil, policyNamespaceLabel: nil, ruleNameLabel: nil}))
			c.orphan(o, meta, "its rule now has another target or source")
		}
	case successor.Meta().Synchronize:
		c.rerender(successor, made)
	}
}

func successorOf(meta *rule.Meta, policy *rule.Policy) rule.Deferred {
	if policy == nil {
		return nil
	}
	for _, r := range policy.Rules {
		if r.Meta().Phase == rule.Generate && r.Meta().Name == meta.Name {
			return r.(rule.Deferred)
		}
	}
	return nil
}

// release deletes or orphans what a deleted rule made.
func (c *Cluster) release(r rule.Deferred, made []*kube.Object, reason string) {
	meta := r.Meta()
	classic := meta.Policy.Family == rule.Classic
	var jobs []rule.Job
	for _, o := range made {
		trigger := c.triggerOf(o)
		switch {
		case !meta.Synchronize || meta.Orphan || classic && trigger == nil || !classic && o.Labels().Has(sourceUIDLabel):
			c.orphan(o, meta, reason)
		case classic:
			jobs = append(jobs, rule.Job{Rule: r, Trigger: trigger, DeleteDownstream: true})
		default:
			c.note(c.erase(o, rule.Change{Rule: meta, Trigger: trigger, Reason: reason}))
		}
	}
	c.enqueue(distinct(jobs), nil, reason)
}

func (c *Cluster) orphan(o *kube.Object, meta *rule.Meta, reason string) {
	c.log.Changes = append(c.log.Changes, rule.Change{
		Action: rule.Orphaned, Before: o, After: c.store.get(o.Key), Rule: meta, Trigger: c.triggerOf(o), Reason: reason,
	})
}

// distinct keeps one job of a rule for each trigger.
func distinct(jobs []rule.Job) []rule.Job {
	slices.SortStableFunc(jobs, func(a, b rule.Job) int { return a.Trigger.Compare(b.Trigger.Key) })
	return slices.CompactFunc(jobs, func(a, b rule.Job) bool { return a.Trigger.Key == b.Trigger.Key })
}

// rerender brings what an edited, synchronized rule made up to date.
func (c *Cluster) rerender(r rule.Deferred, made []*kube.Object) {
	const reason = "its policy was edited"
	meta := r.Meta()
	var jobs []rule.Job
	for _, o := range made {
		trigger := c.triggerOf(o)
		if trigger == nil {
			continue
		}
		// A GeneratingPolicy starts over, unless it could not make the object again.
		if meta.Policy.Family != rule.Classic && engine.Run(r, c.backgroundEnv(trigger)).Status != rule.Error {
			c.note(c.erase(o, rule.Change{Rule: meta, Trigger: trigger, Reason: reason}))
		}
		jobs = append(jobs, rule.Job{Rule: r, Trigger: trigger})
	}
	if !meta.OnExisting { // else every trigger gets a job anyway
		c.enqueueStillMatching(distinct(jobs), reason)
	}
}

// coverExisting queues a rule for every object that would trigger it.
func (c *Cluster) coverExisting(r rule.Deferred) {
	var jobs []rule.Job
	for _, o := range c.candidates(r) {
		jobs = append(jobs, rule.Job{Rule: r, Trigger: o})
	}
	c.enqueueStillMatching(jobs, "its policy was created or edited")
}

// candidates returns the stored objects of the kinds that a rule could match.
func (c *Cluster) candidates(r rule.Rule) []*kube.Object {
	var objects []*kube.Object
	for _, gvk := range c.store.gvks() {
		if r.Selects(c.catalog.Kind(gvk), "") {
			objects = append(objects, c.List(gvk.GroupKind(), "")...)
		}
	}
	return objects
}
