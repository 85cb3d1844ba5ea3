package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/fatih/color"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/policyreport"
	"github.com/kpol-dev/kpol/internal/redact"
	"github.com/kpol-dev/kpol/internal/value"
)

// writeText writes the findings by file, then what was changed, then the summary.
func writeText(w io.Writer, outcome *rule.Outcome, opts Options) error {
	subjects := policyreport.Current(outcome)
	found := findings(subjects, opts.Workers)
	tail := activity(outcome, opts) + skipped(opts.Skipped) + summary(outcome, subjects, opts)
	return stream(w, opts.Workers, "", len(found), func(buffer []byte, i int) []byte {
		return opts.appendFinding(buffer, found[i])
	}, tail)
}

func statusColor(status rule.Status) color.Attribute {
	return [...]color.Attribute{
		rule.Pass: color.FgGreen, rule.Fail: color.FgRed, rule.Warn: color.FgYellow,
		rule.Error: color.FgMagenta, rule.Skip: color.FgCyan,
	}[status]
}

func (o Options) appendFinding(out []byte, f finding) []byte {
	if f.at.File != "" {
		out = fmt.Appendf(out, "%s: ", o.paint(color.Bold, Printable(f.at.String())))
	}
	out = fmt.Appendf(out, "%s  %s  %s", o.paint(statusColor(f.Status), f.Status.String()),
		Printable(f.Rule.ID()), Printable(title(f.Review.Object)))
	if tags := f.tags(); len(tags) > 0 {
		out = fmt.Appendf(out, "  (%s)", Printable(strings.Join(tags, ", ")))
	}
	out = append(out, '\n')

	detail := f.Details()
	if label := f.Redact(f.label()); f.at.Text != "" && !redact.IsSecret(f.Review.Object) {
		out = o.appendSnippet(out, f.at, label)
	} else if len(detail.Path) > 0 {
		out = appendIndented(out, strings.TrimSuffix("at "+detail.Path.String()+": "+label, ": "))
	}
	out = appendIndented(out, f.Redact(cmp.Or(detail.Summary, f.Message)))
	out = appendIndented(out, f.origin())
	return append(out, '\n')
}

// title names an object, or a JSON payload, which has no kind.
func title(o *kube.Object) string { return strings.TrimSpace(o.String()) }

// activity lists the mutations, the controllers' writes and what went wrong without a result to show it.
func activity(outcome *rule.Outcome, opts Options) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(tint color.Attribute, verb, subject, cause string) {
		// Every tint's code has the same length, so the columns stay aligned.
		fmt.Fprintf(table, "%s\t%s\t%s\n", opts.paint(tint, verb), Printable(subject), Printable(cause))
	}
	for _, review := range outcome.Reviews {
		if policies := mutators(review); len(policies) > 0 && !review.Denied() {
			row(color.FgCyan, "mutated", title(review.Object), strings.Join(policies, ", "))
		}
		if review.Denied() && !slices.ContainsFunc(review.Results, func(r rule.Result) bool { return r.Denies }) {
			row(color.FgRed, "denied", title(review.Object), redact.Text(review.Denial, review.Object))
		}
	}
	for _, change := range outcome.Changes {
		tint := color.FgGreen
		if change.Action == rule.Deleted || change.Action == rule.Orphaned {
			tint = color.FgYellow
		}
		row(tint, string(change.Action), title(change.Subject()), changeCause(change))
	}
	for _, request := range outcome.Requests {
		if request.State == rule.RequestFailed {
			row(color.FgRed, "failed", "UpdateRequest "+request.Name, requestCause(request)+": "+requestMessage(request))
		}
	}
	if _ = table.Flush(); out.Len() > 0 { // a Builder takes every write
		out.WriteByte('\n')
	}
	return out.String()
}

// mutators returns the policies that changed an object in admission.
func mutators(review *rule.Review) []string {
	var policies []string
	for _, result := range review.Results {
		if patches(result) && !slices.Contains(policies, result.Rule.Policy.Path()) {
			policies = append(policies, result.Rule.Policy.Path())
		}
	}
	return policies
}

func patches(result rule.Result) bool {
	return result.Detail != nil && result.Detail.Patched != nil && result.Rule.Phase < rule.Validate
}

func changeCause(change rule.Change) string {
	var parts []string
	if change.Rule != nil {
		parts = append(parts, change.Rule.Policy.Path())
	}
	if change.Trigger != nil {
		parts = append(parts, "for "+title(change.Trigger))
	}
	if change.Reason != "" {
		parts = append(parts, change.Reason)
	}
	return strings.Join(parts, ", ")
}

func requestCause(request *rule.UpdateRequest) string {
	cause := request.Policy.Path()
	if len(request.Jobs) > 0 && !slices.ContainsFunc(request.Jobs, func(job rule.Job) bool {
		return job.Trigger == nil || job.Trigger != request.Jobs[0].Trigger
	}) {
		cause += ", for " + title(request.Jobs[0].Trigger)
	}
	return cause
}

// skipped writes one line for each reason.
func skipped(skips []Skip) string {
	const named = 5
	paths := map[string][]string{}
	for _, skip := range skips {
		paths[skip.Reason] = append(paths[skip.Reason], skip.Path)
	}
	var out strings.Builder
	for _, reason := range value.Keys(paths) {
		names := slices.Compact(slices.Sorted(slices.Values(paths[reason])))
		list := strings.Join(names[:min(len(names), named)], ", ")
		if len(names) > named {
			list += fmt.Sprintf(" and %d more", len(names)-named)
		}
		fmt.Fprintf(&out, "skipped %d (%s): %s\n", len(names), Printable(reason), Printable(list))
	}
	if out.Len() > 0 {
		out.WriteByte('\n')
	}
	return out.String()
}

func summary(outcome *rule.Outcome, subjects []*policyreport.Subject, opts Options) string {
	totals := policyreport.Summarize(subjects)
	var counts []string
	for status := rule.Pass; status <= rule.Skip; status++ {
		text := fmt.Sprintf("%s %d", status, totals[status])
		if totals[status] > 0 {
			text = opts.paint(statusColor(status), text)
		}
		counts = append(counts, text)
	}
	return fmt.Sprintf("%s, %s: %s\n", count(len(outcome.Policies), "policy", "policies"),
		count(len(subjects), "object", "objects"), strings.Join(counts, ", "))
}
