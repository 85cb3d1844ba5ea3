package apiserver

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Apply creates or updates objects for the client as one batch, and returns their reviews.
// CRDs and Namespaces go first. No rule sees a verdict from its own wave, so the
// order of the objects does not matter.
func (s *Server) Apply(objects []*kube.Object, merge Merge) []*rule.Review {
	s.Store.LearnKinds(objects)
	var foundations, rest []*kube.Object
	for _, o := range objects {
		if o.IsCRD() || o.IsNamespace() {
			foundations = append(foundations, o)
		} else {
			rest = append(rest, o)
		}
	}
	return append(s.wave(foundations, merge), s.wave(rest, merge)...)
}

// wave admits objects together. It empties the slice.
func (s *Server) wave(objects []*kube.Object, merge Merge) []*rule.Review {
	batch := make([]*Request, len(objects))
	parallel.For(s.Workers, len(objects), func(i int) {
		batch[i], objects[i] = s.newWrite(objects[i], nil, merge), nil // its written form can go
		batch[i].Review.Release()
	})
	slices.SortStableFunc(batch, func(a, b *Request) int { return kube.Order(a.Subject(), b.Subject()) })

	s.mutateAll(batch)
	s.validateAll(batch)
	s.settleAll(batch)

	reviews := make([]*rule.Review, len(batch))
	for i, r := range batch {
		s.commit(r)
		reviews[i] = r.Review
	}
	return reviews
}

func (s *Server) mutateAll(batch []*Request) {
	withDefaults := s.defaults()
	s.stage(batch, func(o *kube.Object) *kube.Object { return o.Defer(withDefaults) })
	namespacesSettled := !slices.ContainsFunc(batch, func(r *Request) bool { return r.Subject().IsNamespace() })
	arrivedAs := make([]*kube.Object, len(batch))
	parallel.ForWorker(s.Workers, len(batch), func() func(int) {
		early := earlyValidator{waiting: map[kube.Kind]bool{}}
		return func(i int) {
			r, world := batch[i], s.stagedWorld(batch[i])
			arrivedAs[i] = r.Subject()
			if r.Object != nil {
				r.Object = r.Object.Acquire()
				r.Review.Submitted = r.Object
			}
			if s.turn(r, world).run(s.chain.mutating); namespacesSettled {
				early.try(r, world)
			}
			r.Review.Release()
		}
	})
	for i, r := range batch {
		if r.Subject().Key != arrivedAs[i].Key { // a mutation renamed it
			s.unstage(r, arrivedAs[i].Key)
			r.Stored = s.Store.Replaced(r.Subject().Key, r.Subject())
		}
	}
}

func (s *Server) validateAll(batch []*Request) {
	s.stage(batch, func(o *kube.Object) *kube.Object { return o })
	parallel.For(s.Workers, len(batch), func(i int) {
		if r := batch[i]; !r.finished {
			s.turn(r, s.stagedWorld(r)).run(s.chain.validating)
			r.finish()
			s.Compact(r.Review)
		}
	})
}

// settleAll takes the denied requests out of the store again, and those for which nothing is left.
func (s *Server) settleAll(batch []*Request) {
	replaced := map[kube.Key]*kube.Object{}
	var admitted []*Request
	for _, r := range batch {
		if r.Review.Denied() {
			s.unstage(r, r.Subject().Key)
		} else if r.persists() && len(s.chain.settling) > 0 {
			replaced[r.Object.Key], admitted = r.Stored, append(admitted, r)
		}
	}
	round := s.NewRound(replaced)
	for _, r := range admitted {
		if round.settle(r); r.Review.Denied() {
			s.unstage(r, r.Object.Key)
		}
	}
}

// stage puts a form of each object of the batch into the store, where lookups find it.
func (s *Server) stage(batch []*Request, form func(*kube.Object) *kube.Object) {
	var copies []*kube.Object
	for _, r := range batch {
		if !r.persists() {
			continue
		}
		if len(copies) > 0 && copies[0].Key != r.Object.Key {
			s.Store.Define(copies...)
			copies = copies[:0]
		}
		copies = append(copies, form(r.Object))
	}
	if len(copies) > 0 {
		s.Store.Define(copies...)
	}
}

func (s *Server) unstage(r *Request, key kube.Key) {
	switch {
	case !r.persists():
	case r.Stored != nil && s.Store.KeepsApart():
		s.Store.Define(r.Stored)
	case r.Stored != nil:
		s.Store.Put(r.Stored)
	case key != r.Object.Key || !s.Store.Undefine(r.Object):
		s.Store.Withdraw(key)
	}
}
