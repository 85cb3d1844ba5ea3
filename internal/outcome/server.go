package outcome

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// CodeServer marks what the API server's own checks say that is no result.
const CodeServer diag.Code = "kube-apiserver"

// addServerRemarks turns the reviews' warnings into problems, and counts them and what was not checked.
func (o *Outcome) addServerRemarks() {
	refused, unchecked := 0, map[string][]string{} // the kind of each object, by reason
	for _, review := range o.Reviews {
		if review.Unchecked != "" && review.Author == nil {
			unchecked[review.Unchecked] = append(unchecked[review.Unchecked], review.Object.Kind)
		}
	}
	for _, review := range slices.Concat(o.Reviews, o.Bystanders) {
		if warnings := ServerWarnings(review, o.Places); len(warnings) > 0 {
			o.Diagnostics.Join(warnings)
			if review.WouldBeRefused() {
				refused++
			}
		}
	}
	for _, reason := range value.Keys(unchecked) {
		kinds := slices.Compact(slices.Sorted(slices.Values(unchecked[reason])))
		o.Notes = append(o.Notes, fmt.Sprintf("not validated %d (%s): %s", len(unchecked[reason]), reason, diag.Abridge(kinds)))
	}
	if refused > 0 {
		o.Notes = append(o.Notes, fmt.Sprintf("the API server would refuse %s, or what is created for it; --validate strict makes that a failure",
			diag.Count(refused, "object", "objects")))
	}
}

// ServerWarnings returns the warnings of a review as problems.
func ServerWarnings(review *rule.Review, places Places) (problems diag.List) {
	for i := range review.Warnings {
		entry := Entry{&review.Warnings[i], review}
		subject := review.Object.String() + places.Where(entry.Root(), review.Cluster)
		if kind := entry.Derived(); kind != "" {
			subject = "the " + kind + " of " + subject
		}
		if entry.Status == rule.Fail {
			subject = "the API server would refuse " + subject
		}
		at := entry.Locate()
		at.Text = "" // it may be a Secret's
		text := entry.Redact(entry.Details().Summary)
		if unset := entry.Unset(); len(unset) > 0 {
			text += "\nnote: the Flux variable ${" + strings.Join(unset, "}, ${") + "} has no value here, so a cluster may differ"
		}
		problems.Warnf(at.Pos(), CodeServer, "%s: %s", subject, text)
	}
	return problems
}
