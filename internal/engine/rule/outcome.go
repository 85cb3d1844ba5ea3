package rule

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Outcome is everything that a run found. Each output format is a function of it.
type Outcome struct {
	Now      time.Time
	Policies []*Policy
	Reviews  []*Review // in the order in which the cluster settled them
	// Objects is the cluster's content at the end, in key order and without policies.
	Objects     []*kube.Object
	Requests    []*UpdateRequest
	Changes     []Change // the controllers' writes, in order
	Diagnostics diag.List
}

// Review is one request with its results.
type Review struct {
	Operation Operation
	Process   Process
	// Submitted is the object as it arrived, with API defaults. Unless the review has a
	// trace or is of a Secret, it and each Detail.Patched may be Object itself.
	Submitted *kube.Object
	Object    *kube.Object // after mutation; on DELETE, the old object
	// Results has no None. Mutations come first, and what UpdateRequests
	// triggered by this request did comes last.
	Results []Result
	// Denial is what the API server answers if it refuses the request; else empty.
	Denial string
	// Author is the rule on whose behalf a controller sent the request; nil for a user's.
	Author *Meta
	Trace  *Trace // nil unless the request was explained
	// Elapsed holds the time that each result took, if the run was timed.
	Elapsed []time.Duration
}

// Denied reports whether the request was refused.
func (r *Review) Denied() bool { return r.Denial != "" }

// Process says which part of Kyverno judged a request.
type Process uint8

// The processes.
const (
	AdmissionReview Process = iota
	BackgroundScan
)

func (p Process) String() string { return [...]string{"admission review", "background scan"}[p] }

// Change is a write by a controller.
type Change struct {
	Action        Action
	Before, After *kube.Object // Before is nil for Generated, After for Deleted
	Rule          *Meta        // nil for a cascade or a TTL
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
	Name   string
	Policy *Policy
	Jobs   []Job
	// Admission is the request that caused it; nil after a policy, source or downstream event.
	Admission *Request

	State     State
	Message   string
	Retries   int
	Generated []*kube.Object
}

// Job is one rule to run for one trigger.
type Job struct {
	Rule             Deferred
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
