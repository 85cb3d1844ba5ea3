package apiserver

import (
	"strings"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/redact"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/value"
)

// Request is a request on its way through the API server.
type Request struct {
	rule.Request
	Review *rule.Review
	// Stored is what the store held under the object's key before, or nil.
	Stored *kube.Object
	// By is the controller that sent the request; nil for the client.
	By *Controller
	// Triggered holds the Deferred rules for which the request queues work.
	Triggered   []rule.Deferred
	Propagation Propagation // of a deletion
	// Written is the object as it was sent. Once the request is judged, it is nil unless a policy mutated it.
	Written *kube.Object
	// Form is the server's own of Object, if the request was only tried. It may be nil.
	Form *registry.Form
	// Objections holds what the server's checks said in a probe, which nothing refuses.
	Objections []Objection

	// Reshaped says that the policies' mutations went beyond labels and annotations.
	Reshaped bool

	dryRun, probing, finished bool
	unvalidated               bool // only a probe may be
}

// Propagation says what happens to the objects that a deleted one owns.
type Propagation bool

// The propagation policies. Foreground and background deletion end alike.
const (
	Cascade Propagation = false
	Orphan  Propagation = true
)

// ByKyverno reports whether Kyverno's background controller sent the request.
func (r *Request) ByKyverno() bool { return r.By != nil && r.By.Background }

// Deletes reports whether the request removes a stored object.
func (r *Request) Deletes() bool { return r.Operation == rule.Delete && r.Stored != nil }

// persists reports whether the request writes its object. Of those to a subresource, only a controller's do.
func (r *Request) persists() bool {
	return r.Object != nil && (r.Subresource == "" || r.By != nil && r.Subresource == r.By.Subresource)
}

func (s *Server) newRequest(operation rule.Operation, o *kube.Object, by *Controller) *Request {
	r := &Request{
		Request: rule.Request{Object: o, Kind: s.Store.Catalog().Kind(o.GVK()), User: s.Client.User},
		Review:  &rule.Review{Submitted: o, Object: o}, By: by, Written: o,
	}
	if by != nil {
		r.User, r.Review.Author, r.Review.Trigger = by.User, by.Change.Rule, by.Change.Trigger
	}
	if sub, ok := s.Client.Subresources[o.GVK()]; ok {
		r.Kind, r.Subresource = sub.Parent, sub.Name
	} else if parent, name, ok := kube.SubresourceOf(o.GVK()); ok && !s.Admission.Conventions.NoImpliedSubresources {
		r.Kind, r.Subresource = parent, name
		if strings.HasSuffix(o.Kind, "Options") {
			operation = rule.Connect
		}
	}
	r.as(operation)
	if explain := s.Admission.Explain; explain != nil && explain(o.Key) || by != nil && by.Traced {
		r.Review.Trace = &rule.Trace{}
	}
	return r
}

// as makes a request with one object another operation, with that object as the old one too.
func (r *Request) as(operation rule.Operation) {
	r.Operation, r.Review.Operation = operation, operation
	switch operation {
	case rule.Update:
		r.Old = r.Object
	case rule.Delete:
		r.Old, r.Object = r.Object, nil
	}
}

// newCreation returns the request that creates an object, whatever the store holds.
func (s *Server) newCreation(written *kube.Object, by *Controller) *Request {
	return s.newRequest(rule.Create, s.Place(written), by)
}

// newWrite returns the CREATE or UPDATE request that stores an object.
func (s *Server) newWrite(written *kube.Object, by *Controller, merge Merge) *Request {
	if s.Admission.NoDefaults {
		merge = Replace
	}
	r := s.newCreation(written, by)
	if twin := s.Store.Replaced(r.Object.Key, r.Object); twin != nil && r.persists() && hasOwnName(written) {
		r.as(rule.Update)
		r.Stored, r.Old = twin, s.asOld(twin, r.Object.Version)
		old := r.Old
		r.Object = r.Object.Derive(r.Object.Key, func(o *kube.Object) *kube.Object { return inherit(merge(o, old), old) })
		r.Written, r.Review.Submitted = r.Object, r.Object
	} else if by == nil && s.Client.Operation != "" {
		r.as(s.Client.Operation)
	}
	return r
}

// Merge makes the object of an UPDATE from the one that is sent and the old one. It may run again, on any goroutine.
type Merge func(sent, old *kube.Object) *kube.Object

// Replace is the Merge of a PUT.
func Replace(sent, _ *kube.Object) *kube.Object { return sent }

// KubectlApply returns the Merge of that command. It knows the manifests that some objects were last applied from.
func KubectlApply(last map[kube.Copy]*kube.Object) Merge {
	return func(sent, old *kube.Object) *kube.Object { return registry.Reapply(sent, old, last[old.Copy()]) }
}

// asOld returns a stored object as an update in some version finds it.
func (s *Server) asOld(stored *kube.Object, version string) *kube.Object {
	if s.Admission.NoDefaults {
		return stored
	}
	if converted, err := registry.Convert(s.Store.Catalog(), stored, version); err == nil {
		stored = converted
	}
	return registry.Complete(stored)
}

// hasOwnName is false for an object that goes by its generateName, and so is always a new one.
func hasOwnName(o *kube.Object) bool {
	name, _ := o.Lookup("metadata", "name")
	return value.StringAt(name) != ""
}

func (s *Server) newDeletion(stored *kube.Object, propagation Propagation, by *Controller) *Request {
	r := s.newRequest(rule.Delete, stored, by)
	r.Stored, r.Propagation = stored, propagation
	return r
}

// finish lets go of all but the last form of the object. A trace shows the earlier ones,
// and a Secret's are needed to mask its values.
func (r *Request) finish() {
	engine.Attribute(r.Review)
	if r.finished = true; len(r.Review.Mutators()) == 0 {
		r.Written = nil
	}
	r.Written.Release()
	if review := r.Review; review.Trace == nil && !redact.IsSecret(review.Submitted) {
		review.Submitted = review.Object
		for _, result := range review.Results {
			if result.Detail != nil && result.Detail.Patched != nil {
				result.Detail.Patched = review.Object
			}
		}
	}
	r.Review.Release()
}

// Compact makes a review that is kept take less memory. It may run in parallel for different reviews.
func (s *Server) Compact(review *rule.Review) {
	s.findings.Share(review.Results)
	s.findings.Share(review.Warnings)
}
