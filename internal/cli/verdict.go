package cli

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cli/config"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
)

// reportFlags say how an outcome is graded and written.
type reportFlags struct {
	formatFlag
	scope                       string
	chunkSize, warnExitCode     int
	openReports, policyReport   bool
	auditWarn, allowUnavailable bool

	destinations []destination
	options      report.Options
}

func (f *reportFlags) register(cmd *cobra.Command, moreFormats ...string) {
	f.formatFlag.register(cmd, slices.Compact(slices.Sorted(slices.Values(append(report.Names(), moreFormats...)))))
	flags := cmd.Flags()
	flags.StringVar(&f.scope, "report-scope", string(policyreport.ByResource), "give each `resource`, namespace, cluster or helm chart a report")
	flags.IntVar(&f.chunkSize, "report-chunk-size", policyreport.DefaultChunkSize, "split a report of several objects at `N` results")
	flags.BoolVar(&f.openReports, "openreports", false, "write openreports.io reports instead of wgpolicyk8s.io ones")
	flags.BoolVar(&f.policyReport, "policy-report", false, "print PolicyReports instead of text, as -o yaml does")
	flags.BoolVar(&f.auditWarn, "audit-warn", false, "report violations of Audit rules as warnings")
	flags.IntVar(&f.warnExitCode, "warn-exit-code", 0, "exit with `CODE` if there are warnings and nothing worse")
	flags.BoolVar(&f.allowUnavailable, "allow-unavailable", false, "report rules that need a registry or a service as warnings, not errors")
}

// prepare checks the flags before any work is done.
func (f *reportFlags) prepare() (err error) {
	fallback := "text"
	if f.policyReport {
		fallback = "yaml"
	}
	if f.destinations, err = f.formatFlag.destinations(fallback); err != nil {
		return err
	}
	f.options = report.Options{ChunkSize: f.chunkSize, OpenReports: f.openReports}
	f.options.Scope, err = policyreport.ParseScope(f.scope)
	return err
}

// timed reports whether results need their durations. A fixed clock measures none.
func (f *reportFlags) timed(run *runFlags) bool {
	return run.now == "" && slices.ContainsFunc(f.destinations, func(d destination) bool { return d.format == "metrics" })
}

func (f *reportFlags) grade(record *outcome.Record) {
	outcome.Tolerance{Audit: f.auditWarn, Unavailable: f.allowUnavailable}.Soften(record)
}

// conclude grades a record, writes it, and ends the command with its exit code.
func (f *reportFlags) conclude(cmd *cobra.Command, in *inputs, record *outcome.Record) error {
	f.grade(record)
	run := in.conclude(record)
	return cmp.Or(f.write(cmd, in, run, nil), f.exit(run.Verdict))
}

func (f *reportFlags) exit(verdict outcome.Verdict) error {
	return exitCode([...]int{exitClean, f.warnExitCode, exitViolation, exitTrouble}[verdict])
}

func (in *inputs) conclude(record *outcome.Record) *outcome.Outcome {
	remarks := outcome.Remarks{Problems: in.problems, Notes: append(in.describe(), in.notes...)}
	for _, skip := range in.skipped {
		if name := filepath.Base(skip.Path); name != config.Name && name != defaultBaseline {
			remarks.Skipped = append(remarks.Skipped, outcome.Skip(skip))
		}
	}
	return outcome.New(remarks, record)
}

// write prints the diagnostics and every format. A command may have writers of its own.
func (f *reportFlags) write(cmd *cobra.Command, in *inputs, record *outcome.Outcome, own map[string]report.Writer) error {
	opts := f.options
	opts.Workers, opts.Version = in.options.Workers, version()
	opts.Color = colorFor(cmd.ErrOrStderr())
	if err := report.Diagnostics(cmd.ErrOrStderr(), record.Diagnostics, opts); err != nil {
		return err
	}
	return emit(cmd, f.destinations, func(w io.Writer, format string) (err error) {
		write := own[format]
		if write == nil {
			if write, err = report.Lookup(format); err != nil {
				return err
			}
		}
		opts.Color = colorFor(w)
		return write(w, record, opts)
	})
}
