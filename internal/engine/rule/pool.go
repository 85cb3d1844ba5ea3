package rule

import (
	"hash/maphash"
	"slices"
	"sync/atomic"

	"github.com/kpol-dev/kpol/internal/value"
)

// Pool lets findings that are alike share their memory, as most in a large run are. It remembers
// only recent ones, and is safe for concurrent use.
type Pool struct {
	seed     maphash.Seed
	details  [poolSize]atomic.Pointer[Detail]
	messages [poolSize]atomic.Pointer[string]
}

const poolSize = 1024

// NewPool returns an empty pool.
func NewPool() *Pool { return &Pool{seed: maphash.MakeSeed()} }

// Share replaces the parts of results by equal ones. Nobody may write to those afterwards.
func (p *Pool) Share(results []Result) {
	for i := range results {
		if result := &results[i]; result.IsFinding() {
			result.Message = p.message(result.Message)
			if d := result.Detail; d != nil && d.holdsOnlyPlaces() {
				result.Detail = p.detail(d)
			}
		}
	}
}

func (p *Pool) message(text string) string {
	slot := &p.messages[maphash.String(p.seed, text)%poolSize]
	if known := slot.Load(); known != nil && *known == text {
		return *known
	}
	slot.Store(new(text))
	return text
}

func (p *Pool) detail(d *Detail) *Detail {
	var hash maphash.Hash
	hash.SetSeed(p.seed)
	for _, place := range d.Places() {
		_, _ = hash.WriteString(place.Summary) // a hash never fails
		for _, step := range place.Path {
			_, _ = hash.WriteString(step)
		}
	}
	slot := &p.details[hash.Sum64()%poolSize]
	if known := slot.Load(); known != nil && samePlace(*known, *d) && slices.EqualFunc(known.Others, d.Others, samePlace) {
		return known
	}
	slot.Store(d)
	return d
}

func (d *Detail) holdsOnlyPlaces() bool {
	return d.Excused == 0 && d.Properties == nil && d.Patched == nil && d.Effects == nil && !d.Idle && d.Exceptions == nil
}

func samePlace(a, b Detail) bool {
	return a.Summary == b.Summary && a.Want == b.Want && a.SetBy == b.SetBy && slices.Equal(a.Path, b.Path) &&
		slices.EqualFunc(a.Parts, b.Parts, slices.Equal[value.Path]) &&
		(a.Derived == b.Derived || a.Derived != nil && b.Derived != nil && a.Derived.Kind == b.Derived.Kind && slices.Equal(a.Derived.Added, b.Derived.Added))
}
