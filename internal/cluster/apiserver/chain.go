package apiserver

import (
	"fmt"
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
)

// chain is admission, in order. It has stages because a batch passes each as a whole: mutations look
// up the other objects as they arrived, validations as mutated, and what is scarce goes in key order.
type chain struct {
	arrival    []Step // until the policies see the object
	mutating   []Step // arrival, the mutations, and the checks that need no verdict on another object
	probing    []Step // mutating, with no policy
	validating []Step
	settling   []Step
}

// Step is one step of admission. An error is a refusal that no option softens, and ends the
// chain. What policies deny is in the review instead, and so is what the server's own checks object to.
type Step func(*Turn) error

func chainFor(opts Admission) chain {
	c := chain{validating: []Step{validateByPolicies, findTriggeredRules}}
	var intake, checks []Step
	if !opts.NoDefaults {
		intake, checks = []Step{decode, runMutatingPlugins}, []Step{prepare, runValidatingPlugins}
	}
	if c.arrival = intake; !opts.Conventions.NoRBAC {
		c.arrival = append([]Step{bindRoles}, intake...)
	}
	if !opts.Conventions.NoServerFields {
		checks = append(checks, setServerFields)
	}
	if !opts.NoDefaults && opts.Validation != Ignore {
		c.settling = []Step{runExclusivePlugins, claimNodePorts, chargeQuota}
	}
	c.mutating, c.probing = slices.Concat(c.arrival, opts.Gates, []Step{mutateByPolicies}, checks), slices.Concat(intake, checks)
	return c
}

// Turn is a request in one stage of the chain.
type Turn struct {
	*Request
	// Server is for reading only, since the turns of a batch run in parallel.
	Server *Server

	view  *view
	world rule.World // the view, unless validation is tried early
	env   *rule.Env
	round *Round // in the settling stage

	// form is the object as the server's own code holds it; nil if no schema is at hand.
	form, oldForm *registry.Form
	// ahead says that form is newer than Object. Steps that need no tree spare the cost of one.
	ahead bool
}

// Current returns the request's object with all that the earlier steps did to it.
func (t *Turn) Current() *kube.Object {
	if t.ahead {
		t.Object, t.ahead = t.form.Object(), false
	}
	return t.Object
}

// Env returns what rules see. Steps share it, and what it has worked out, until the object changes.
func (t *Turn) Env() *rule.Env {
	if t.Current(); t.env == nil || t.env.Object != t.Object {
		t.env = t.Server.env(t.Request, t.world)
	}
	return t.env
}

func (s *Server) turn(r *Request, world *view) *Turn {
	return &Turn{Request: r, Server: s, view: world, world: world}
}

// run takes the request through steps, unless it has been refused.
func (t *Turn) run(steps []Step) {
	defer func() {
		if panicked := recover(); panicked != nil { // Kubernetes' code is not written for objects that it has refused
			result := rule.Errored(fmt.Errorf("internal error in kpol: %v", panicked))
			result.Rule = rule.ServerCheck("admission")
			t.Server.AddResult(t.Review, result)
			t.Review.Object = t.Subject()
		}
	}()
	for i := 0; i < len(steps) && t.Review.Refusal == nil; i++ {
		if err := steps[i](t); err != nil {
			t.refuse(Objection{"admission", registry.Refuse(err.Error())}.Result(), err)
		}
	}
	if t.Current(); t.form != nil && (t.dryRun || t.probing) {
		t.Form = t.form
	}
	t.Review.Object = t.Subject()
}

// admit takes a single request through the chain, short of what is scarce, and stores nothing.
func (s *Server) admit(r *Request, world *view) {
	s.turn(r, world).run(s.chain.mutating)
	s.turn(r, world).run(s.chain.validating)
	r.finish()
}

// commit records a judged request and, unless it was denied, carries it out.
func (s *Server) commit(r *Request) {
	s.Log.Reviews = append(s.Log.Reviews, r.Review)
	if r.persists() && !r.Review.Denied() && !s.Admission.NoDefaults {
		r.Object = registry.AsRead(r.Object)
		r.Review.Object = r.Object
	}
	switch {
	case r.Review.Denied():
		return
	case r.persists() && r.ByKyverno():
		s.Store.Define(r.Object)
	case r.persists():
		s.Store.Put(r.Object)
	case r.Deletes():
		s.Store.Delete(r.Stored.Key)
	}
	for _, watcher := range s.watchers {
		watcher(r)
	}
}
