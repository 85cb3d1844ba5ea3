// Package report writes a run's outcome, one file for each format. A format is
// a function of the outcome alone: none decides a verdict, and each gives the
// same bytes for any number of workers.
package report

import (
	"fmt"
	"io"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
	"github.com/kpol-dev/kpol/internal/value"
)

// Options shape the output. Each format reads those that concern it.
type Options struct {
	Color       bool
	Scope       policyreport.Scope
	ChunkSize   int
	OpenReports bool
	Workers     int
	Version     string // of kpol
	Detailed    bool   // a table has the messages too
	// FromTop gives a path from the top of its repository. It may be nil.
	FromTop func(file string) string
	// Codes says what the codes of diagnostics mean. It may be nil.
	Codes map[diag.Code]string
}

func (o Options) reports(run *outcome.Outcome) []*policyreport.Report {
	return policyreport.Group(run.Subjects, run.Now, policyreport.Options{
		Scope: o.Scope, ChunkSize: o.ChunkSize, OpenReports: o.OpenReports,
	})
}

// writer writes one format. It does its own buffering.
type writer func(io.Writer, *outcome.Outcome, Options) error

func formats() map[string]writer {
	return map[string]writer{
		"text": writeText, "json": writeJSON, "yaml": writeYAML, "objects": withComments(writeObjects),
		"requests": withComments(writeRequests), "events": withComments(writeEvents), "metrics": withComments(writeMetrics),
		"sarif": writeSARIF, "junit": writeJUnit, "github": writeGitHub, "gitlab": writeGitLab,
		"markdown": writeMarkdown, "html": writeHTML, "table": writeTable, "mutated": withComments(writeMutated),
	}
}

// Formats returns the names of the formats, sorted.
func Formats() []string { return value.Keys(formats()) }

// IsProse reports whether a format is text for people, which WriteInert may alter.
func IsProse(format string) bool {
	return format == "text" || format == "table" || format == "markdown" || format == "junit"
}

// Write writes an outcome in one of the Formats.
func Write(w io.Writer, format string, run *outcome.Outcome, opts Options) error {
	write, known := formats()[format]
	if !known {
		return fmt.Errorf("unknown output format %q", format)
	}
	return write(w, run, opts)
}
