package chainsaw

import (
	"cmp"
	"errors"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/redact"
	"github.com/kpol-dev/kpol/internal/value"
)

// write applies, creates, updates or patches an object, and returns its tree as admitted.
func (r *replay) write(f *frame, v verb, a *action, o *kube.Object) (any, error) {
	admitted, err := r.writeOnce(f, v, a, o)
	if err != nil && admitted != nil && v == verbApply {
		// Chainsaw tries until the outcome is the expected one, and the second try is an update.
		return r.writeOnce(f, v, a, o)
	}
	return admitted, err
}

func (r *replay) writeOnce(f *frame, v verb, a *action, o *kube.Object) (any, error) {
	stored := r.cluster.Get(o.Key)
	if value.StringAt(o.Tree(), "metadata", "name") == "" {
		stored = nil
	}
	switch {
	case stored != nil && v == verbCreate:
		return nil, missf("it exists already")
	case stored == nil && (v == verbUpdate || v == verbPatch):
		return nil, missf("it does not exist")
	case stored != nil && v != verbUpdate:
		o = stored.WithTree(value.Merge(stored.Tree(), o.Tree()))
	}
	admitted, err := r.cluster.Write(o, a.DryRun)
	if err != nil {
		return nil, f.expect(a, o, err)
	}
	return admitted.Tree(), f.expect(a, admitted, nil)
}

func (r *replay) remove(f *frame, a *action, want *kube.Object) error {
	for _, o := range r.candidates(want) {
		err := r.cluster.Remove(o.Key, cmp.Or(a.Propagation, f.propagation) == "Orphan")
		if err = f.expect(a, o, err); err != nil {
			return err
		}
	}
	return nil
}

// expect judges the outcome of a write. Only a policy's refusal can be an expected
// error: any other would let a test pass for a reason that it is not about.
func (f *frame) expect(a *action, o *kube.Object, outcome error) error {
	var text any
	summary := "it was admitted"
	if outcome != nil {
		text, summary = outcome.Error(), redact.Text(outcome.Error(), o)
		if _, refused := errors.AsType[cluster.Denial](outcome); !refused {
			return missf("%s", summary)
		}
	}
	evaluator := f.Evaluator
	evaluator.Bindings = evaluator.Bindings.With("error", text)
	checked := false
	for _, expectation := range a.Expect {
		if unmatched, err := evaluator.Check(expectation.Match, o.Tree()); err != nil {
			return err
		} else if len(unmatched) > 0 {
			continue
		}
		checked = true
		if failures, err := evaluator.Check(expectation.Check, o.Tree()); err != nil {
			return err
		} else if len(failures) > 0 {
			return &miss{problem: "the outcome is not the expected one", detail: summary + "\n" + describe(failures, o)}
		}
	}
	if outcome != nil && !checked {
		return &miss{problem: "it was denied", detail: summary}
	}
	return nil
}
