package syntax

import (
	"github.com/kpol-dev/kpol/internal/engine/classic/cond"
)

// CheckLoops returns the entries of foreach at any depth, outer ones first.
func (c *Check) CheckLoops() []*CheckLoop {
	var loops []*CheckLoop
	for i := range c.ForEach {
		loops = append(append(loops, &c.ForEach[i]), c.ForEach[i].CheckLoops()...)
	}
	return loops
}

// PatchLoops returns the entries of foreach at any depth, outer ones first.
func (p *Patch) PatchLoops() []*PatchLoop {
	var loops []*PatchLoop
	for i := range p.ForEach {
		loops = append(append(loops, &p.ForEach[i]), p.ForEach[i].PatchLoops()...)
	}
	return loops
}

// Loops returns the head of every foreach entry of the rule, outer ones first.
func (r *Rule) Loops() []*Loop {
	var loops []*Loop
	if r.Validate != nil {
		for _, entry := range r.Validate.CheckLoops() {
			loops = append(loops, &entry.Loop)
		}
	}
	if r.Mutate != nil {
		for _, entry := range r.Mutate.PatchLoops() {
			loops = append(loops, &entry.Loop)
		}
	}
	if r.Generate != nil {
		for i := range r.Generate.ForEach {
			loops = append(loops, &r.Generate.ForEach[i].Loop)
		}
	}
	return loops
}

func (r *Rule) gates() []*Gate {
	gates := []*Gate{&r.Gate}
	for _, loop := range r.Loops() {
		gates = append(gates, &loop.Gate)
	}
	if r.Mutate != nil {
		for i := range r.Mutate.Targets {
			gates = append(gates, &r.Mutate.Targets[i].Gate)
		}
	}
	return gates
}

// Conditions returns all preconditions and deny conditions of the rule. Those of attestations are not among them.
func (r *Rule) Conditions() []*cond.Spec {
	var sets []*cond.Spec
	for _, gate := range r.gates() {
		if gate.Preconditions != nil {
			sets = append(sets, gate.Preconditions)
		}
	}
	addDeny := func(deny *Deny) {
		if deny != nil {
			sets = append(sets, &deny.Conditions)
		}
	}
	if r.Validate != nil {
		addDeny(r.Validate.Deny)
		for _, entry := range r.Validate.CheckLoops() {
			addDeny(entry.Deny)
		}
	}
	for _, entry := range r.VerifyImages {
		addDeny(entry.Written.Validate.Deny)
	}
	return sets
}
