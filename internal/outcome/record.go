package outcome

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Record is what happened in one cluster.
type Record struct {
	Cluster  string // its name, or ""
	Now      time.Time
	Policies []*rule.Policy
	Reviews  []*rule.Review // in the order in which the cluster settled them
	// Bystanders are the reviews of objects that are not judged, of which only the warnings count.
	Bystanders []*rule.Review
	// Objects is the cluster's content at the end, in key order and without policies.
	Objects     []*kube.Object
	Requests    []*UpdateRequest
	Changes     []Change // the controllers' writes, in order
	Diagnostics diag.List
	// SawDerived holds the policies that gave a result for a derived object, which no review may show.
	SawDerived []kube.Key
}

// NameAfter marks the record, and all that it holds, as that of a cluster.
func (r *Record) NameAfter(cluster string) {
	if r.Cluster = cluster; cluster == "" {
		return
	}
	for _, review := range r.Reviews {
		review.Cluster = cluster
	}
	for _, request := range r.Requests {
		request.Cluster = cluster
	}
	for i := range r.Changes {
		r.Changes[i].Cluster = cluster
	}
}

func (r *Record) join(other *Record) {
	r.Now = other.Now
	known := map[kube.Key]bool{}
	for _, policy := range r.Policies {
		known[policy.Key] = true
	}
	r.Policies = append(r.Policies, slices.DeleteFunc(slices.Clone(other.Policies), func(p *rule.Policy) bool { return known[p.Key] })...)
	r.Reviews = append(r.Reviews, other.Reviews...)
	r.Bystanders = append(r.Bystanders, other.Bystanders...)
	r.Objects = append(r.Objects, other.Objects...)
	r.Requests = append(r.Requests, other.Requests...)
	r.Changes = append(r.Changes, other.Changes...)
	r.Diagnostics.Join(other.Diagnostics)
}

// IdlePolicies warns of the policies that gave no result in any cluster, though one of their rules could have run.
func IdlePolicies(records []*Record, couldRun func(*rule.Meta) bool) (problems diag.List) {
	var all Record
	busyKeys := map[kube.Key]bool{}
	for _, record := range records {
		all.join(record)
		for _, key := range record.SawDerived {
			busyKeys[key] = true
		}
	}
	busy := map[*rule.Policy]bool{}
	for _, review := range all.Reviews {
		for i := range review.Results {
			busy[review.Results[i].Rule.Policy] = true
		}
	}
	for policy := range busy {
		busyKeys[policy.Key] = true
	}
	var idle []string
	for _, policy := range all.Policies {
		if !busyKeys[policy.Key] && (len(policy.Rules) == 0 || slices.ContainsFunc(policy.Rules, func(r rule.Rule) bool { return couldRun(r.Meta()) })) {
			idle = append(idle, policy.Path())
		}
	}
	if len(idle) > 0 && len(all.Reviews) > 0 {
		problems.Warnf(diag.Pos{}, "unmatched", "policies that matched nothing: %s", strings.Join(idle, ", "))
	}
	return problems
}

// Change is a write by a controller.
type Change struct {
	Cluster       string
	Action        Action
	Before, After *kube.Object // Before is nil for Generated, After for Deleted
	Rule          *rule.Meta   // nil for a cascade or a TTL
	Trigger       *kube.Object // may be nil
	Reason        string       // why, as a phrase: "its trigger was deleted"
}

// Subject returns the changed object in its last known form.
func (c Change) Subject() *kube.Object {
	if c.After != nil {
		return c.After
	}
	return c.Before
}

// Action is the kind of a Change.
type Action string

// The actions.
const (
	Generated Action = "generated"
	Synced    Action = "synced"  // a generated object was written again
	Patched   Action = "patched" // by a mutate-existing rule
	Deleted   Action = "deleted"
	Orphaned  Action = "orphaned" // a generated object outlives its rule
)

// UpdateRequest is a job for the background controller.
type UpdateRequest struct {
	Cluster string
	Name    string
	Policy  *rule.Policy
	Jobs    []Job
	// Admission is the request that caused it; nil after a policy, source or downstream event.
	Admission *rule.Request

	State     State
	Message   string
	Retries   int
	Generated []*kube.Object
}

// Job is one rule to run for one trigger.
type Job struct {
	Rule             rule.Deferred
	Trigger          *kube.Object
	DeleteDownstream bool
	// Only limits the deletion to one kind, after a clone's source was deleted.
	Only schema.GroupKind
}

// State is where an UpdateRequest stands.
type State string

// The states.
const (
	Pending       State = "Pending"
	Completed     State = "Completed"
	RequestFailed State = "Failed"
)
