package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/policyreport"
	"github.com/kpol-dev/kpol/internal/value"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Skipped int         `xml:"skipped,attr"`
	Cases   []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// writeJUnit writes a suite for each policy, with a case for each result. The suite "kpol" holds the problems with the input.
func writeJUnit(w io.Writer, outcome *rule.Outcome, opts Options) error {
	suites := map[string]*junitSuite{}
	add := func(i issue) {
		name := cmp.Or(i.Policy(), "kpol")
		if suites[name] == nil {
			suites[name] = &junitSuite{junitCounts: junitCounts{Name: name}}
		}
		suites[name].add(i)
	}
	subjects := policyreport.Current(outcome)
	for _, i := range issues(outcome, subjects, opts.Workers) {
		add(i)
	}
	for _, subject := range subjects {
		for _, entry := range subject.Entries {
			if f := (finding{Entry: entry}); !entry.IsFinding() {
				add(issue{Status: f.Status, Check: Printable(f.Rule.ID()), Subject: Printable(f.subject()), Message: f.Cause.String(), rule: f.Rule})
			}
		}
	}

	all := junitSuites{junitCounts: junitCounts{Name: "kpol"}}
	for _, name := range value.Keys(suites) {
		suite := suites[name]
		all.Suites = append(all.Suites, suite)
		all.Tests, all.Failures, all.Errors = all.Tests+suite.Tests, all.Failures+suite.Failures, all.Errors+suite.Errors
	}
	text, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}

func (s *junitSuite) add(i issue) {
	c := junitCase{Name: cmp.Or(i.Subject, i.At.String(), i.Check), Class: i.Check}
	message := &junitMessage{Message: i.Message, Text: strings.TrimSpace(i.At.String() + "\n" + i.text())}
	switch s.Tests++; {
	case i.Status == rule.Error:
		c.Error, s.Errors = message, s.Errors+1
	case i.Status == rule.Fail || i.denies():
		c.Failure, s.Failures = message, s.Failures+1
	case i.Status == rule.Skip:
		c.Skipped, s.Skipped = &junitMessage{Message: i.Message}, s.Skipped+1
	case i.Status == rule.Warn:
		c.Output = "warning: " + message.Text
	}
	s.Cases = append(s.Cases, c)
}
