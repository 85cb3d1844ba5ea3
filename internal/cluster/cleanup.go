package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

const (
	ttlLabel              = "cleanup.kyverno.io/ttl"
	propagationAnnotation = "cleanup.kyverno.io/propagation-policy"
)

// Advance moves the clock on, and runs the cleanup that falls due meanwhile.
func (c *Cluster) Advance(by time.Duration) {
	from := c.now
	c.setClock(from.Add(by))
	due := slices.DeleteFunc(slices.Clone(c.set.All(rule.Cleanup)), func(r rule.Rule) bool {
		next := nextRun(r.Meta().Policy, from)
		return next.IsZero() || next.After(c.now)
	})
	for _, change := range c.doomed(due) {
		orphan := change.Before.Annotations().Get(propagationAnnotation) == "Orphan"
		if change.Rule != nil {
			orphan = change.Rule.Orphan
		}
		a := c.newDeletion(change.Before, serviceAccount("kyverno", "kyverno-cleanup-controller"))
		c.note(c.deleteFor(a, change, Propagation(orphan)))
	}
	c.drain()
}

// nextRun returns the zero time for a schedule that never fires.
func nextRun(policy *rule.Policy, after time.Time) time.Time {
	schedule, err := cron.ParseStandard(policy.Schedule)
	if err != nil {
		return time.Time{} // compiling has refused it
	}
	return schedule.Next(after)
}

// Doomed returns what the cleanup policies and TTL labels would delete if they ran now.
// A rule that cannot be evaluated leaves an error result on the object.
func (c *Cluster) Doomed() []rule.Change { return c.doomed(c.set.All(rule.Cleanup)) }

func (c *Cluster) doomed(rules []rule.Rule) []rule.Change {
	var changes []rule.Change
	seen := map[kube.Key]bool{}
	doom := func(o *kube.Object, meta *rule.Meta, reason string) {
		if !seen[o.Key] {
			seen[o.Key] = true
			changes = append(changes, rule.Change{Action: rule.Deleted, Before: o, Rule: meta, Reason: reason})
		}
	}
	for _, r := range rules {
		for _, o := range c.candidates(r) {
			switch result := engine.Run(r, c.backgroundEnv(o)); result.Status {
			case rule.Pass:
				doom(o, r.Meta(), "a cleanup policy selects it")
			case rule.Error:
				c.report(nil, o, result)
			}
		}
	}
	for _, o := range c.linked(hasTTL, "") {
		expiry, err := expiryOf(o)
		if err != nil {
			c.log.Diagnostics.Warnf(o.Pos().Field("metadata", "labels", ttlLabel), "ttl", "%s: %v", o, err)
		} else if !expiry.IsZero() && !expiry.After(c.now) {
			doom(o, nil, "its TTL label has expired")
		}
	}
	return changes
}

// expiryOf returns the zero time for an object without a TTL label.
func expiryOf(o *kube.Object) (time.Time, error) {
	ttl, ok := o.Labels().Lookup(ttlLabel)
	if !ok {
		return time.Time{}, nil
	}
	for _, layout := range []string{"2006-01-02T150405Z", time.DateOnly} {
		if expiry, err := time.Parse(layout, ttl); err == nil {
			return expiry, nil
		}
	}
	life, err := strfmt.ParseDuration(ttl)
	if err != nil {
		return time.Time{}, fmt.Errorf("the TTL %q is neither a duration nor a date, so nothing deletes the object", ttl)
	}
	created, err := time.Parse(time.RFC3339, value.StringAt(o.Tree(), "metadata", "creationTimestamp"))
	return created.Add(life), err
}
