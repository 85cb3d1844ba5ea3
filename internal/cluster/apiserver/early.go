package apiserver

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Validation must see the other objects of a wave as mutated, and so waits for
// them all. But most rules look at nothing else, and their request can be
// validated at once, before its object is released. Either way gives the same results.

// earlyValidator serves one worker, in a wave without Namespaces.
type earlyValidator struct {
	// waiting holds the kinds whose rules have looked something up, and so probably will again.
	waiting map[kube.Kind]bool
}

// try validates a request unless a rule looks beyond it and its Namespace. Then it changes nothing.
func (e *earlyValidator) try(r *Request, world *view) {
	if e.waiting[r.Kind] || r.Review.Trace != nil {
		return
	}
	attempt, review := *r, *r.Review
	review.Results, review.Elapsed = slices.Clip(review.Results), slices.Clip(review.Elapsed)
	attempt.Review = &review
	blind := &blindView{view: world}
	turn := world.server.turn(&attempt, world)
	turn.world = blind
	if turn.run(world.server.chain.validating); blind.looked {
		e.waiting[r.Kind] = true
		return
	}
	*r.Review, r.Triggered = review, attempt.Triggered
	r.finish()
	world.server.Compact(r.Review)
}

// blindView is a world that holds only Namespaces, and notes whether a rule wanted more.
// It does not embed the view, so that no new method of World can pass unnoticed.
type blindView struct {
	view   *view
	looked bool
}

func (b *blindView) Catalog() *kube.Catalog { return b.view.Catalog() }
func (b *blindView) Now() time.Time         { return b.view.Now() }

func (b *blindView) Get(key kube.Key) *kube.Object {
	if key.IsNamespace() {
		return b.view.Get(key)
	}
	b.looked = true
	return nil
}

func (b *blindView) NamespaceLabels(name string) kube.Labels {
	if b.looked {
		return nil // the view records the question, which the real validation may not ask
	}
	return b.view.NamespaceLabels(name)
}

func (b *blindView) List(schema.GroupKind, string) []any {
	b.looked = true
	return nil
}

func (b *blindView) Unmutated(manifest *kube.Object) *kube.Object {
	b.looked = true
	return manifest
}

func (b *blindView) Kinds() []kube.Kind {
	b.looked = true
	return nil
}

func (b *blindView) Call(rule.Call) (rule.Reply, error) {
	b.looked = true
	return rule.Reply{}, rule.ErrUnavailable
}

func (b *blindView) Global(string, string) (any, error) {
	b.looked = true
	return nil, rule.ErrUnavailable
}

func (b *blindView) Images() rule.Images {
	b.looked = true
	return rule.NoImages{}
}
