package rule

import (
	"slices"
	"time"

	"github.com/kpol-dev/kpol/internal/kube"
)

// Review is one request with its results.
type Review struct {
	Operation Operation
	Process   Process
	Cluster   string // the name of the one that it was made in, if that has one
	// Submitted is the object as it arrived, with API defaults. Unless the review has a
	// trace or is of a Secret, it and each Detail.Patched may be Object itself.
	Submitted *kube.Object
	Object    *kube.Object // after mutation; on DELETE, the old object
	// Results has no None. Mutations come first, and what UpdateRequests
	// triggered by this request did comes last.
	Results []Result
	// Denial is what the API server answers if it refuses the request; else empty.
	Denial string
	// Refusal is set if it was a check of the API server itself that refused, and no rule.
	Refusal error
	// Warnings are what the server's own checks say that is no result. A Fail among them would be a refusal in a cluster.
	Warnings []Result
	// Unchecked says why the server's checks were left out, if they were.
	Unchecked string
	// Derived holds the reviews of what controllers would create for the object, if it has a trace.
	Derived []*Review
	// Author is the rule on whose behalf a controller sent the request; nil for a user's.
	Author *Meta
	// Trigger is the object for which Author ran. It may be nil.
	Trigger *kube.Object
	Trace   *Trace // nil unless the request was explained
	// Elapsed holds the time that each result took, if the run was timed.
	Elapsed []time.Duration
}

// Denied reports whether the request was refused.
func (r *Review) Denied() bool { return r.Denial != "" }

// WouldBeRefused reports whether one of the warnings is a refusal in a cluster.
func (r *Review) WouldBeRefused() bool { return slices.ContainsFunc(r.Warnings, Result.Violates) }

// Mutators returns the rules that changed the object.
func (r *Review) Mutators() (rules []*Meta) {
	for _, result := range r.Results {
		if result.Mutates() {
			rules = append(rules, result.Rule)
		}
	}
	return rules
}

// Process says which part of Kyverno judged a request.
type Process uint8

// The processes.
const (
	AdmissionReview Process = iota
	BackgroundScan
)

func (p Process) String() string { return [...]string{"admission review", "background scan"}[p] }

// Release says that the work on each form of the object is done for now.
func (r *Review) Release() {
	r.Submitted.Release()
	r.Object.Release()
	for _, result := range r.Results {
		if result.Detail != nil {
			result.Detail.Patched.Release()
		}
	}
}
