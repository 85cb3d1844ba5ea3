// Package report writes a run's outcome, one file for each format. A format is
// a function of the outcome alone: none decides a verdict, and each gives the
// same bytes for any number of workers.
package report

import (
	"fmt"
	"io"
	"strings"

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
	// Codes says what the codes of diagnostics mean. It may be nil.
	Codes map[diag.Code]string
}

func (o Options) reports(run *outcome.Outcome) []*policyreport.Report {
	return policyreport.Group(run.Subjects, run.Now, policyreport.Options{
		Scope: o.Scope, ChunkSize: o.ChunkSize, OpenReports: o.OpenReports, Workers: o.Workers,
	})
}

// Writer writes one format. It does its own buffering.
type Writer func(io.Writer, *outcome.Outcome, Options) error

func formats() map[string]Writer {
	return map[string]Writer{
		"text": writeText, "json": writeJSON, "yaml": writeYAML, "objects": writeObjects,
		"requests": writeRequests, "events": writeEvents, "metrics": writeMetrics,
		"sarif": writeSARIF, "junit": writeJUnit, "github": writeGitHub, "gitlab": writeGitLab,
		"markdown": writeMarkdown, "html": writeHTML,
	}
}

// Names returns the names of the formats, sorted.
func Names() []string { return value.Keys(formats()) }

// Lookup returns the writer of a format.
func Lookup(name string) (Writer, error) {
	if writer, ok := formats()[name]; ok {
		return writer, nil
	}
	return nil, fmt.Errorf("unknown output format %q (want %s)%s", name, strings.Join(Names(), ", "), diag.Suggest(name, Names()))
}
