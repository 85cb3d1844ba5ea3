package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
)

// issue is a finding, a problem with the input or a failed UpdateRequest, in the one form that
// the formats for CI share, so that none of them looks clean when the exit code is not.
// Its text is redacted and printable.
type issue struct {
	Status  rule.Status // Skip for a pre-existing violation
	Check   string      // "policy/rule", or "kpol/" and a diagnostic's code
	Subject string      // may be empty
	Message string
	Details []string
	Tags    []string
	At      diag.Location // with slashes, and without Text unless that is safe to show
	// Fingerprint stays the same when lines move, and is unique within a run.
	Fingerprint string

	Namespace string
	rule      *rule.Meta // nil if no rule raised it
}

// issues returns the problems first, and then the findings by file and line.
func issues(outcome *rule.Outcome, subjects []*policyreport.Subject, workers int) []issue {
	var all []issue
	seen := map[string]int{}
	add := func(i issue, identity ...string) {
		key := filepath.ToSlash(strings.Join(append(identity, i.Check), "\x00"))
		seen[key]++
		i.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, key, seen[key])))[:32]
		i.Check, i.Subject, i.Message = Printable(i.Check), Printable(i.Subject), PrintableLines(strings.TrimSpace(i.Message))
		i.At.File, i.At.Text = Printable(filepath.ToSlash(i.At.File)), Printable(strings.ReplaceAll(i.At.Text, "\t", " "))
		for _, texts := range [][]string{i.Details, i.Tags} {
			for n, text := range texts {
				texts[n] = Printable(text)
			}
		}
		all = append(all, i)
	}
	for _, problem := range outcome.Diagnostics.Sorted() {
		i := issue{Status: rule.Error, Check: "kpol/" + string(problem.Code), Message: problem.Message, At: problem.Pos.Locate()}
		if i.At.Text = ""; problem.Severity == diag.Warning {
			i.Status = rule.Warn
		}
		if problem.Fix != "" {
			i.Details = []string{"fix: " + problem.Fix}
		}
		add(i, i.At.File, problem.Message)
	}
	for _, request := range outcome.Requests {
		if request.State == rule.RequestFailed {
			add(issue{
				Status: rule.Error, Check: "kpol/update-request", Subject: requestCause(request),
				Message: requestMessage(request), At: request.Policy.Pos().Locate(),
			}, requestCause(request))
		}
	}
	for _, f := range findings(subjects, workers) {
		object := f.Review.Object
		add(f.issue(), object.Home(), object.Group, object.String())
	}
	return all
}

func (f finding) issue() issue {
	const longestSnippet = 400 // compact JSON has a whole object on a line
	i := issue{
		Status: f.Status, Check: f.Rule.ID(), Subject: f.subject(), Message: f.message(), Tags: f.tags(), At: f.at,
		Details:   slices.DeleteFunc(append([]string{f.problem()}, f.notes()...), func(text string) bool { return text == "" }),
		Namespace: Printable(namespaceOf(f.Entry)), rule: f.Rule,
	}
	if i.At.Text = f.snippet(); len(i.At.Text) > longestSnippet {
		i.At.Text = ""
	}
	return i
}

// Policy returns the name of the policy that raised the issue, or "".
func (i issue) Policy() string {
	if i.rule == nil {
		return ""
	}
	return Printable(i.rule.Policy.Path())
}

func (i issue) denies() bool { return slices.Contains(i.Tags, "denied") }

// headline says what is wrong with what.
func (i issue) headline() string {
	subject := i.Subject
	if len(i.Tags) > 0 {
		subject += " (" + strings.Join(i.Tags, ", ") + ")"
	}
	if subject == "" {
		return i.Message
	}
	return subject + ": " + cmp.Or(i.Message, i.Status.String())
}

// text is the headline and the details, a line each.
func (i issue) text() string { return strings.Join(append([]string{i.headline()}, i.Details...), "\n") }

// level picks a format's word for an error, a warning or a note.
func (i issue) level(failure, warning, note string) string {
	switch i.Status {
	case rule.Fail, rule.Error:
		return failure
	case rule.Warn:
		return warning
	}
	return note
}

// tally counts the results of one policy or namespace.
type tally struct {
	Name                          string
	Pass, Fail, Warn, Error, Skip int
}

// tallies counts results by a name of theirs, the worst first.
func tallies(subjects []*policyreport.Subject, nameOf func(policyreport.Entry) string) []tally {
	summaries := map[string]*policyreport.Summary{}
	for _, subject := range subjects {
		for _, entry := range subject.Entries {
			name := nameOf(entry)
			if summaries[name] == nil {
				summaries[name] = &policyreport.Summary{}
			}
			summaries[name][entry.Status]++
		}
	}
	var all []tally
	for name, s := range summaries {
		all = append(all, tally{Printable(name), s[rule.Pass], s[rule.Fail], s[rule.Warn], s[rule.Error], s[rule.Skip]})
	}
	slices.SortFunc(all, func(a, b tally) int {
		return cmp.Or(b.Fail+b.Error-a.Fail-a.Error, b.Warn-a.Warn, cmp.Compare(a.Name, b.Name))
	})
	return all
}

func policyOf(e policyreport.Entry) string { return e.Rule.Policy.Path() }

// verdict sums up the issues as the exit code does.
func verdict(all []issue) (status rule.Status, text string) {
	var counts policyreport.Summary
	for _, i := range all {
		if i.Status == rule.Warn && i.denies() {
			i.Status = rule.Fail
		}
		counts[i.Status]++
	}
	violations := Count(counts[rule.Fail], "violation", "violations")
	switch {
	case counts[rule.Error] > 0:
		return rule.Error, "not everything could be judged: " + Count(counts[rule.Error], "error", "errors") + ", " + violations
	case counts[rule.Fail] > 0:
		return rule.Fail, violations
	}
	return rule.Pass, "no violation"
}
