// Package rule holds the types that the policy languages, the cluster and the
// reports share. Every kind of policy compiles to Rules, which are immutable
// and safe for concurrent use, and which see the outside only through an Env.
package rule

import (
	"sync"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Rule is one compiled rule.
type Rule interface {
	Meta() *Meta
	// Selects reports whether a request for this kind and subresource could match.
	// It feeds the index, and may say yes too often but never too seldom.
	Selects(kind kube.Kind, subresource string) bool
	// Matches reports whether the rule applies to the request. One that does not gives no result.
	Matches(env *Env) bool
	// Eval judges a request that matches.
	Eval(env *Env) Result
}

// Deferred is a rule of the Generate or MutateExisting phase. Admission only asks
// whether it Triggers; the controller calls Eval later and carries out the effects.
type Deferred interface {
	Rule
	// Triggers gives Pass if a request that matches should queue an UpdateRequest.
	Triggers(env *Env) Result
}

// Versioned is a rule that also matches the other versions of a resource, and sees their objects converted.
type Versioned interface {
	// Version returns the one in which the rule sees a request that matches.
	Version(request *Request) string
}

// Lazy is a rule that may not be compiled until its first Eval.
type Lazy interface {
	// Prepare compiles it now.
	Prepare()
}

// Phase says when a rule runs.
type Phase uint8

// The phases, in the order in which a request meets them.
const (
	Mutate       Phase = iota
	VerifyImages       // runs after Mutate; may both patch and deny
	Validate
	Generate
	MutateExisting
	Cleanup // Pass means "delete this object"
	Phases  // the number of phases
)

func (p Phase) String() string {
	return [...]string{"mutate", "verifyImages", "validate", "generate", "mutateExisting", "cleanup"}[p]
}

// Meta describes a rule.
type Meta struct {
	Policy  *Policy
	Name    string // as reports show it; empty for kinds that have no named rules
	Written string // for an autogen variant, the name of the rule that it came from; else Name
	Autogen bool
	Pos     diag.Pos
	Phase   Phase

	// Late says that the rule runs after the others of its phase.
	Late bool
	// Properties go into each of the rule's report results.
	Properties map[string]string
	// Background says that background scans run the rule.
	Background bool
	// FollowsController says that the background controller's own writes trigger a Deferred rule.
	FollowsController bool
	// OnExisting says that a Deferred rule runs for existing objects when its policy is created or changed.
	OnExisting bool
	// OnDelete says that a Deferred rule lists the DELETE operation.
	OnDelete bool
	// Synchronize and Orphan govern the life of what a Generate rule makes.
	Synchronize, Orphan bool
}

// ID writes "policy/rule", or the policy alone if the rule has no name.
func (m *Meta) ID() string {
	if m.Name == "" {
		return m.Policy.Path()
	}
	return m.Policy.Path() + "/" + m.Name
}

// Family is a policy language.
type Family uint8

// The families.
const (
	Classic    Family = iota // kyverno.io
	CEL                      // policies.kyverno.io
	Kubernetes               // ValidatingAdmissionPolicy and MutatingAdmissionPolicy
	Server                   // the API server's own checks, which no document defines
)

var serverPolicy = sync.OnceValue(func() *Policy {
	return NewPolicy(kube.New(map[string]any{"metadata": map[string]any{"name": "kube-apiserver"}}, nil), Server)
})

var serverChecks sync.Map // from a name to its *Meta

// ServerCheck describes one of the API server's own checks as a rule of the policy kube-apiserver.
func ServerCheck(name string) *Meta {
	known, ok := serverChecks.Load(name)
	if !ok {
		known, _ = serverChecks.LoadOrStore(name, &Meta{Policy: serverPolicy(), Name: name, Written: name, Phase: Validate})
	}
	return known.(*Meta)
}

// Policy is a compiled policy document.
type Policy struct {
	*kube.Object
	Family Family
	Rules  []Rule // in written order, autogen variants last

	Category, Severity string
	Scored             bool // if not, its failures are reported as warnings

	Admission bool // admission requests reach it
	FailOpen  bool // failurePolicy: Ignore
	ApplyOne  bool // applyRules: One
	Reinvoke  bool // its mutations run again if a later step changed the object
	JSON      bool // it judges JSON payloads, not Kubernetes objects
	// Schedule is the cron schedule of a policy with Cleanup rules.
	Schedule string
	// Autogen returns status.autogen as a cluster shows it. It may be nil.
	Autogen func() map[string]any
}

// NewPolicy returns a policy without rules, with what its annotations say.
func NewPolicy(doc *kube.Object, family Family) *Policy {
	annotations := doc.Annotations()
	return &Policy{
		Object: doc, Family: family,
		Category: annotations.Get("policies.kyverno.io/category"),
		Severity: annotations.Get("policies.kyverno.io/severity"),
		Scored:   annotations.Get("policies.kyverno.io/scored") != "false",
	}
}

// Options change how policies compile.
type Options struct {
	Catalog     *kube.Catalog
	Conventions Conventions
	// NamespacedHTTP lets a namespaced CEL policy call http, as Kyverno does only when it is told to.
	NamespacedHTTP bool
}
