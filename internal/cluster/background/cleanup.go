package background

import (
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/cluster/store"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

const (
	ttlLabel              = "cleanup.kyverno.io/ttl"
	propagationAnnotation = "cleanup.kyverno.io/propagation-policy"
)

// Cleaner is Kyverno's cleanup controller, for cleanup policies and TTL labels.
type Cleaner struct {
	server *apiserver.Server
	hasTTL *store.Index[bool]
}

// NewCleaner returns a cleaner for the server.
func NewCleaner(server *apiserver.Server) *Cleaner {
	return &Cleaner{server: server, hasTTL: store.NewIndex(server.Store, server.Workers, func(o *kube.Object) []bool {
		if _, labelled := o.Lookup("metadata", "labels", ttlLabel); labelled {
			return []bool{true}
		}
		return nil
	})}
}

// RunDueSince does the cleanup that has fallen due between a time and the server's.
func (c *Cleaner) RunDueSince(from time.Time) {
	due := slices.DeleteFunc(slices.Clone(c.server.Policies.All(rule.Cleanup)), func(r rule.Rule) bool {
		next := NextRun(r.Meta().Policy, from)
		return next.IsZero() || next.After(c.server.Now)
	})
	for _, change := range c.doomed(due) {
		orphan := change.Before.Annotations().Get(propagationAnnotation) == "Orphan"
		if change.Rule != nil {
			orphan = change.Rule.Orphan
		}
		by := apiserver.Controller{User: rule.ServiceAccountUser("kyverno", "kyverno-cleanup-controller"), Change: change}
		c.server.Note(c.server.Erase(change.Before, apiserver.Propagation(orphan), by))
	}
}

// NextRun returns the zero time for a schedule that never fires.
func NextRun(policy *rule.Policy, after time.Time) time.Time {
	schedule, err := cron.ParseStandard(policy.Schedule)
	if err != nil {
		return time.Time{} // compiling has refused it
	}
	return schedule.Next(after)
}

// Doomed returns what the cleanup policies and TTL labels would delete if they ran now.
// A rule that cannot be evaluated leaves an error result on the object.
func (c *Cleaner) Doomed() []outcome.Change { return c.doomed(c.server.Policies.All(rule.Cleanup)) }

func (c *Cleaner) doomed(rules []rule.Rule) []outcome.Change {
	var changes []outcome.Change
	seen := map[kube.Key]bool{}
	doom := func(o *kube.Object, meta *rule.Meta, reason string) {
		if !seen[o.Key] {
			seen[o.Key] = true
			changes = append(changes, outcome.Change{Action: outcome.Deleted, Before: o, Rule: meta, Reason: reason})
		}
	}
	for _, r := range rules {
		for _, o := range candidates(c.server.Store, r) {
			switch result := engine.Run(r, c.server.BackgroundEnv(o)); result.Status {
			case rule.Pass:
				doom(o, r.Meta(), "a cleanup policy selects it")
			case rule.Error:
				report(c.server, nil, o, result)
			}
		}
	}
	for _, o := range c.hasTTL.Find(true) {
		expiry, err := expiryOf(o)
		if err != nil {
			c.server.Log.Diagnostics.Warnf(o.Pos().Field("metadata", "labels", ttlLabel), "ttl", "%s: %v", o, err)
		} else if !expiry.IsZero() && !expiry.After(c.server.Now) {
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
