package policyreport

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/redact"
	"github.com/kpol-dev/kpol/internal/value"
)

// Entry is a result with the review that gave it.
type Entry struct {
	*rule.Result
	Review *rule.Review
}

// Locate returns the field that a finding is about, or else the object. An
// object that no file holds is located at the rule that wrote it, or that judged it.
func (e Entry) Locate() diag.Location {
	object := e.Review.Object
	if object.Source == nil {
		at := cmp.Or(e.Review.Author, e.Rule).Pos.Locate()
		return diag.Location{File: at.File, Line: at.Line}
	}
	at := object.Pos()
	if e.Detail == nil || !e.IsFinding() {
		return at.Locate()
	}
	at.Path = e.Detail.Path
	return at.LocateIn(object.Excerpt(at.Path...))
}

// Root returns the kustomization, chart or Flux path that rendered the entry's object, or "".
func (e Entry) Root() string { return e.Review.Object.Root() }

// Unset returns the Flux variables without a value in the entry's field or, if it has none, in its object.
func (e Entry) Unset() []string {
	object := e.Review.Object
	unset := object.Substitution().Unset
	if len(unset) == 0 {
		return nil
	}
	node, _ := object.Lookup(e.Details().Path...)
	text := value.JSON(node)
	return slices.DeleteFunc(slices.Clone(unset), func(name string) bool { return !strings.Contains(text, "${"+name) })
}

// Redact masks in text the values of Secrets that the entry's object holds.
func (e Entry) Redact(text string) string {
	if !redact.Holds(e.Review.Object) {
		return text
	}
	return redact.Text(text, e.Review.Object, e.Review.Submitted)
}

// Subject is one copy of an object, with the results that stand for it.
type Subject struct {
	Object  *kube.Object // in its latest form
	Entries []Entry      // there may be none
}

// Current returns each judged object with the results that stand at the end,
// in the order of first review. A later review's results replace an earlier
// one's for the same rule, and deleting an object drops those from before.
// An object that the input defines twice is two subjects.
func Current(outcome *rule.Outcome) []*Subject { return current(outcome.Reviews, true) }

func current(reviews []*rule.Review, separateCopies bool) []*Subject {
	// Each object's copies form a chain, which starts with the one that the cluster holds.
	type chained struct {
		Subject
		source kube.Copy
		next   *chained
	}
	subjects := make([]*Subject, 0, len(reviews))
	chains := make(map[kube.Key]*chained, len(reviews))
	for _, review := range reviews {
		key, source := review.Object.Key, review.Object.Copy()
		first := chains[key]
		// What a controller updates, or anyone deletes, is the copy in the cluster.
		inCluster := !separateCopies || review.Operation == rule.Delete || review.Author != nil && review.Operation == rule.Update
		link := &first
		for *link != nil && !inCluster && (*link).source != source {
			link = &(*link).next
		}
		if *link == nil {
			*link = &chained{source: source}
			subjects = append(subjects, &(*link).Subject)
		}
		found := *link
		if found.add(review); found != first && !review.Denied() {
			*link, found.next, first = found.next, first, found
		}
		chains[key] = first
	}
	return subjects
}

func (s *Subject) add(review *rule.Review) {
	s.Object = review.Object
	s.Entries = slices.DeleteFunc(s.Entries, func(old Entry) bool {
		return review.Operation == rule.Delete && !review.Denied() ||
			slices.ContainsFunc(review.Results, func(result rule.Result) bool { return sameRule(result.Rule, old.Rule) })
	})
	s.Entries = slices.Grow(s.Entries, len(review.Results))
	for i := range review.Results {
		s.Entries = append(s.Entries, Entry{&review.Results[i], review})
	}
}

// sameRule goes by names, since an edited policy is compiled anew.
func sameRule(a, b *rule.Meta) bool { return a.Name == b.Name && a.Policy.Key == b.Policy.Key }

// live returns what a cluster's own reports would hold.
func live(outcome *rule.Outcome) []*Subject {
	exists := map[kube.Key]bool{}
	for _, object := range outcome.Objects {
		exists[object.Key] = true
	}
	for _, policy := range outcome.Policies {
		exists[policy.Key] = true
	}
	reviews := slices.DeleteFunc(slices.Clone(outcome.Reviews), func(review *rule.Review) bool {
		return review.Denied() || !exists[review.Object.Key]
	})
	subjects := current(reviews, false)
	for _, subject := range subjects {
		subject.Entries = slices.DeleteFunc(subject.Entries, func(e Entry) bool {
			return !exists[e.Rule.Policy.Key] || e.Review.Operation == rule.Delete
		})
	}
	return subjects
}

// Summary counts results by status.
type Summary [rule.Skip + 1]int

// Summarize counts the results of subjects.
func Summarize(subjects []*Subject) Summary {
	var summary Summary
	for _, subject := range subjects {
		summary.add(subject.Entries)
	}
	return summary
}

func (s *Summary) add(entries []Entry) {
	for _, entry := range entries {
		s[entry.Status]++
	}
}
