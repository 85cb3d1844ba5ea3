package store

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/kube"
)

// SetCopies records the definitions of an object. With fewer than two, there is only the stored one.
func (s *Store) SetCopies(key kube.Key, copies []*kube.Object) {
	if len(copies) > 1 {
		s.copies[key] = copies
	} else {
		delete(s.copies, key)
	}
}

// HasCopies reports whether any of the objects is defined more than once.
func (s *Store) HasCopies(objects ...*kube.Object) bool {
	return len(s.copies) > 0 && slices.ContainsFunc(objects, func(o *kube.Object) bool { return s.copies[o.Key] != nil })
}

// Nearest is Get on behalf of an object, which may be nil: among several copies it finds the nearest.
func (s *Store) Nearest(key kube.Key, asker *kube.Object) *kube.Object {
	copies, nearness := s.copies[key], s.opts.Nearness
	if copies == nil || nearness == nil || asker == nil || asker.Source == nil {
		return s.Get(key)
	}
	return slices.MaxFunc(copies, func(a, b *kube.Object) int { return nearness(a, asker) - nearness(b, asker) })
}
