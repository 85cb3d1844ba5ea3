package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/report/events"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
)

// Server is a Cluster as its clients see it: one request at a time, policies
// being objects like any other, with statuses, live reports and events.
type Server struct {
	*Cluster
	installed []*kube.Object    // the stored documents that the policies were compiled from
	scheduled map[kube.Key]bool // the cleanup policies that AwaitSchedules has seen
	unscanned bool              // something changed since the last background scan
}

// Refusal is the error of a request that a policy, or Kyverno's check of a policy, denied.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// NewServer returns a cluster as kind and Kyverno's chart leave it.
func NewServer(opts Options) *Server {
	opts.Complete, opts.Config = true, defaultConfig()
	opts.User = &rule.User{
		Name: "kubernetes-admin", Groups: []string{"kubeadm:cluster-admins", "system:authenticated"},
		ClusterRoles: []string{"cluster-admin", "system:basic-user", "system:discovery", "system:public-info-viewer"},
	}
	s := &Server{Cluster: New(opts), scheduled: map[kube.Key]bool{}}
	for _, name := range []string{"default", "kube-node-lease", "kube-public", "kube-system", "kyverno"} {
		s.Seed([]*kube.Object{kube.NewNamespace(name)})
		s.furnish(name)
	}
	for _, crd := range s.crds {
		s.Seed([]*kube.Object{withCRDStatus(crd)})
	}
	return s
}

func defaultConfig() Config {
	return ParseConfig(kube.Labels{
		"excludeGroups": "system:nodes",
		"resourceFilters": `[*/*,kyverno,*] [*/*,kube-system,*] [*/*,kube-public,*] [*/*,kube-node-lease,*]
			[Event,*,*] [Node/*,*,*] [APIService/*,*,*] [ReplicaSet/*,*,*] [Binding,*,*] [Pod/binding,*,*]
			[TokenReview,*,*] [SubjectAccessReview,*,*] [SelfSubjectAccessReview,*,*]
			[EphemeralReport,*,*] [ClusterEphemeralReport,*,*]`,
	})
}

// SetNamespace chooses the namespace for objects that name none.
func (s *Server) SetNamespace(name string) { s.opts.Namespace = name }

// Write creates or replaces an object, and returns it as admitted. A dry run stores nothing.
func (s *Server) Write(o *kube.Object, dryRun bool) (*kube.Object, error) {
	o = withPolicyDefaults(s.Place(o))
	if !s.namespaceExists(o.Namespace) {
		return nil, fmt.Errorf("namespaces %q not found", o.Namespace)
	}
	if err := s.vet(o); err != nil {
		return nil, err
	}
	if s.Get(o.Key) == nil {
		o = withAccountToken(o)
	}
	if dryRun {
		a := s.newWrite(o, s.opts.User)
		s.admit(a)
		return a.Object, verdictOf(a.review)
	}
	if o.IsCRD() {
		o = withCRDStatus(o)
	}
	review := s.Apply([]*kube.Object{o})[0]
	if o.IsNamespace() && !review.Denied() {
		s.furnish(o.Name)
	}
	s.settle()
	return review.Object, verdictOf(review)
}

// vet is Kyverno's own admission of policies and exceptions.
func (s *Server) vet(o *kube.Object) error {
	if !engine.Takes(o) {
		return nil
	}
	_, problems := s.compile([]*kube.Object{o})
	err := problems.Err()
	if old := s.Get(o.Key); old != nil && err == nil {
		_, err = engine.CheckUpdate(old, o)
	}
	if err != nil {
		return Refusal(`admission webhook "validate-policy.kyverno.svc" denied the request: ` + err.Error())
	}
	return nil
}

func verdictOf(review *rule.Review) error {
	if review.Denied() {
		return Refusal(review.Denial)
	}
	return nil
}

// Remove deletes an object. One that does not exist is no error.
func (s *Server) Remove(key kube.Key, propagation Propagation) (err error) {
	for _, review := range s.Delete([]kube.Key{key}, propagation) {
		err = errors.Join(err, verdictOf(review))
	}
	s.settle()
	return err
}

// Wait lets time pass, and runs the cleanup that falls due.
func (s *Server) Wait(d time.Duration) {
	changes := len(s.log.Changes)
	if s.Advance(d); len(s.log.Changes) > changes {
		s.settle()
	}
}

// AwaitSchedules waits for the first run of a new cleanup policy that is due within a minute.
// Where in the minute a test starts is chance, so a sound test holds however soon that run comes.
func (s *Server) AwaitSchedules() {
	for _, r := range s.set.All(rule.Cleanup) {
		policy := r.Meta().Policy
		if wait := nextRun(policy, s.now).Sub(s.now); !s.scheduled[policy.Key] && wait > 0 && wait <= time.Minute {
			s.Wait(wait)
		}
		s.scheduled[policy.Key] = true
	}
}

// catchUp does what a cluster's controllers would do within moments: expired TTLs and the background scan.
func (s *Server) catchUp(scan bool) {
	s.Wait(0)
	if scan && s.unscanned {
		s.unscanned = false
		s.Scan(s.Objects())
	}
}

// settle installs the stored policies if they changed, and gives them their status.
func (s *Server) settle() {
	s.unscanned = true
	// Installing can generate further policies; the limit of a generate chain ends that too.
	for range maxChain {
		docs := s.storedPolicies()
		if slices.Equal(docs, s.installed) {
			return
		}
		s.log.Diagnostics.Join(s.Install(docs))
		policies := byKey(s.Policies())
		for i, doc := range docs {
			if policy := policies[doc.Key]; policy != nil && policy.Family != rule.Kubernetes && s.Get(doc.Key) == doc {
				docs[i] = doc.With(policyStatus(policy), "status")
				s.store.put(docs[i])
			}
		}
		s.installed = docs
	}
}

func (s *Server) storedPolicies() []*kube.Object {
	var docs []*kube.Object
	for _, gvk := range s.store.gvks() {
		if objects := s.List(gvk.GroupKind(), ""); len(objects) > 0 && engine.Takes(objects[0]) {
			docs = append(docs, objects...)
		}
	}
	return docs
}

// Read lists a kind as a client would, the reports and events that Kyverno writes included.
func (s *Server) Read(kind schema.GroupKind, namespace string) []*kube.Object {
	derive := s.deriver(kind)
	s.catchUp(derive != nil)
	var derived []*kube.Object
	if derive != nil {
		derived = derive(s.Outcome())
	}
	objects := slices.Clone(s.List(kind, namespace))
	for _, o := range derived {
		if o.Kind == kind.Kind && (namespace == "" || o.Namespace == namespace) {
			objects = append(objects, o.With(int64(1), "metadata", "generation"))
		}
	}
	return objects
}

// deriver returns what makes the objects of a kind that Kyverno writes, or nil.
func (s *Server) deriver(kind schema.GroupKind) func(*rule.Outcome) []*kube.Object {
	switch {
	case kind.Group == "wgpolicyk8s.io" || kind.Group == "openreports.io":
		opts := policyreport.Options{Live: true, OpenReports: kind.Group == "openreports.io", Workers: 1}
		return func(outcome *rule.Outcome) []*kube.Object { return policyreport.Objects(outcome, opts) }
	case kind.Group == "reports.kyverno.io":
		return func(outcome *rule.Outcome) []*kube.Object { return ephemeralReports(outcome, s.catalog) }
	case kind == schema.GroupKind{Kind: "Event"}:
		return events.Of
	}
	return nil
}

// Unavailable returns the first thing that a rule needed and kpol did not have, or "".
func (s *Server) Unavailable() string {
	for _, review := range s.log.Reviews {
		for _, result := range review.Results {
			if result.Cause == rule.CauseUnavailable {
				return result.Rule.ID() + ": " + result.Message
			}
		}
	}
	return ""
}
