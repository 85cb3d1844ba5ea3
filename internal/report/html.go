package report

import (
	"bufio"
	_ "embed"
	"errors"
	"html/template"
	"io"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
)

//go:embed page.html
var pageTemplate string

type page struct {
	Status                    rule.Status
	Verdict, Summary, Version string
	Remarks                   []string
	Tables                    []pageTable
	Issues                    []issue
}

type pageTable struct {
	Filter string // the name of the filter that its rows set
	Rows   []tally
}

// clusterScoped stands for the namespace of an object that has none.
const clusterScoped = "(cluster)"

// writeHTML writes one page that loads nothing else.
func writeHTML(w io.Writer, outcome *rule.Outcome, opts Options) error {
	parsed, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return err
	}
	subjects := policyreport.Current(outcome)
	p := page{
		Summary: summary(outcome, subjects, Options{}), Version: opts.Version, Remarks: opts.remarks(),
		Issues: issues(outcome, subjects, opts.Workers),
		Tables: []pageTable{{"policy", tallies(subjects, policyOf)}, {"namespace", tallies(subjects, namespaceOf)}},
	}
	p.Status, p.Verdict = verdict(p.Issues)
	out := bufio.NewWriter(w)
	return errors.Join(parsed.Execute(out, p), out.Flush())
}

func namespaceOf(e policyreport.Entry) string {
	if e.Review.Object.Namespace == "" {
		return clusterScoped
	}
	return e.Review.Object.Namespace
}
