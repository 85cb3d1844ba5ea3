package apiserver

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/cluster/plugin"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

// Validation says what becomes of a request that a real server would refuse by a check of its own.
type Validation uint8

// The validations.
const (
	// Warn lets it through with a warning, unless it is a policy's doing.
	Warn Validation = iota
	Strict
	Ignore
)

// Objection is the refusal of one check, before Validation has decided what comes of it.
type Objection struct {
	Check string
	*registry.Refusal
}

// Result returns the objection as a failure that denies. Its message names the mutations that brought it about.
func (o Objection) Result(culprits ...*rule.Meta) rule.Result {
	blame := ""
	if len(culprits) > 0 {
		blame = "; this comes of the mutation " + namesOf(culprits)
	}
	lines, places := make([]string, len(o.Causes)), make([]rule.Detail, 0, len(o.Causes))
	for i, cause := range o.Causes {
		lines[i] = cause.Text
	}
	summary := strings.Join(lines, "\n") + blame
	for i, cause := range o.Causes {
		if i == 0 || !cause.Aside {
			places = append(places, rule.Detail{Path: cause.Path, Summary: summary})
		}
	}
	result := rule.Failed(o.Message + blame).With(places[0].Join(places[1:]...))
	result.Rule, result.Denies, result.Crowded = rule.ServerCheck(o.Check), true, o.Crowded
	return result
}

// Remark returns the objection as a warning that a real server gives too, or as one about what it would not refuse.
func (o Objection) Remark(culprits ...*rule.Meta) rule.Result {
	result := o.Result(culprits...)
	result.Status, result.Denies = rule.Warn, false
	return result
}

func namesOf(rules []*rule.Meta) string {
	names := make([]string, len(rules))
	for i, meta := range rules {
		names[i] = meta.ID()
	}
	return strings.Join(slices.Compact(names), " or ")
}

// GoesBeyond reports whether the objection has a cause that the others lack.
func (o Objection) GoesBeyond(others []Objection) bool {
	known := map[string]int{}
	for _, other := range others {
		for _, cause := range other.Causes {
			if other.Check == o.Check {
				known[cause.Sort]++
			}
		}
	}
	return slices.ContainsFunc(o.Causes, func(cause registry.Cause) bool {
		known[cause.Sort]--
		return known[cause.Sort] < 0
	})
}

// MayComeOf reports whether mutations can have brought the objection about. No check of amounts reads a label or an annotation.
func (o Objection) MayComeOf(reshaped bool) bool {
	isOfAmounts := o.Check == CheckQuota || o.Check == plugin.LimitRanger || !slices.ContainsFunc(o.Causes, func(cause registry.Cause) bool {
		return !slices.Contains(cause.Path, "resources") || slices.Contains(cause.Path, "metadata")
	})
	return reshaped || !isOfAmounts
}

// hingesOnVariables reports whether each cause is a Flux variable that has no value here, as one in an encrypted Secret does not.
func (o Objection) hingesOnVariables(subject *kube.Object) bool {
	unset := subject.Substitution().Unset
	isVariable := func(cause registry.Cause) bool {
		written, _ := subject.Lookup(cause.Path...)
		return slices.ContainsFunc(unset, func(name string) bool { return strings.Contains(cause.Text+value.StringAt(written), "${"+name) })
	}
	return len(unset) > 0 && slices.ContainsFunc(o.Causes, isVariable) &&
		!slices.ContainsFunc(o.Causes, func(cause registry.Cause) bool { return !cause.Aside && !isVariable(cause) })
}

// object decides what comes of a check's refusal, which may be nil.
func (t *Turn) object(check string, refusal *registry.Refusal) {
	if refusal == nil || t.Server.Admission.Validation == Ignore || t.Review.Refusal != nil {
		return
	}
	objection := Objection{check, refusal}
	if t.probing {
		t.Objections = append(t.Objections, objection)
		return
	}
	if objection.hingesOnVariables(t.Current()) {
		t.warn(Objection{check, refusal.Reworded("not checked, and invalid as it is written: ")}.Remark())
		return
	}
	culprits := t.culprits(objection)
	if result := objection.Result(culprits...); t.Server.Admission.Validation == Strict || len(culprits) > 0 || t.isKyvernosDoing(objection) {
		t.refuse(result, refusal)
	} else {
		t.warn(result)
	}
}

// refuse ends the chain.
func (t *Turn) refuse(result rule.Result, err error) {
	t.Review.Refusal, t.Review.Denial = err, result.Message
	t.Server.AddResult(t.Review, result)
}

// warn keeps a result that is only a warning. A plugin that runs twice says it once.
func (t *Turn) warn(result rule.Result) {
	if !slices.ContainsFunc(t.Review.Warnings, func(w rule.Result) bool { return w.Message == result.Message }) {
		t.Review.Warnings = append(t.Review.Warnings, result)
	}
}

// dropped warns of unknown fields, which may be nil, that a server drops without a refusal.
func (t *Turn) dropped(unknown *registry.Refusal) {
	if unknown != nil && t.Server.Admission.Validation != Ignore && !t.probing {
		t.warn(Objection{checkDecoding, unknown.Reworded("the API server drops an ")}.Remark(t.culprits(Objection{checkDecoding, unknown})...))
	}
}

// culprits returns the mutation without which there would be no objection, or the candidates if it cannot tell.
func (t *Turn) culprits(objection Objection) []*rule.Meta {
	mutations := slices.DeleteFunc(slices.Clone(t.Review.Results), func(r rule.Result) bool { return !r.Mutates() })
	switch {
	case len(mutations) == 0 || !objection.MayComeOf(t.Reshaped) || !objection.GoesBeyond(t.probe(t.Written).Objections):
		if t.By != nil && t.By.Culprits != nil {
			return t.By.Culprits(objection)
		}
		return nil
	case t.finished: // the forms between the mutations are gone
		return t.Review.Mutators()
	}
	last := len(mutations) - 1
	for last > 0 && !objection.GoesBeyond(t.probe(mutations[last-1].Detail.Patched).Objections) {
		last--
	}
	return []*rule.Meta{mutations[last].Rule}
}

// isKyvernosDoing is true for all that is invalid in a generated object, and for what a patch makes invalid in an existing one.
func (t *Turn) isKyvernosDoing(objection Objection) bool {
	return t.ByKyverno() && slices.Contains([]string{checkServed, checkDecoding, CheckValidation}, objection.Check) &&
		(t.By.Change.Action != outcome.Patched || t.Stored == nil || objection.GoesBeyond(t.probe(t.Stored).Objections))
}

// probe returns the request as it would end with another object and no policy, and with all that is objected to.
func (t *Turn) probe(o *kube.Object) *Request {
	r := &Request{Request: t.Request.Request, Stored: t.Stored, Review: &rule.Review{}, probing: true, unvalidated: t.unvalidated}
	r.Object = o
	t.Server.turn(r, t.view).run(t.Server.chain.probing)
	if t.round != nil {
		t.round.check(r)
	}
	return r
}

// AddResult adds one that no rule of the request gave.
func (s *Server) AddResult(review *rule.Review, result rule.Result) {
	if review.Results = append(review.Results, result); s.Admission.Timed {
		review.Elapsed = append(review.Elapsed, 0)
	}
}
