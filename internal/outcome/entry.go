package outcome

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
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

// Entries yields every result of the records, also those that a later one replaced.
func Entries(records []*Record) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for _, record := range records {
			for _, review := range record.Reviews {
				for i := range review.Results {
					if !yield(Entry{&review.Results[i], review}) {
						return
					}
				}
			}
		}
	}
}
