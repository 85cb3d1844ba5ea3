package cli

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cli/config"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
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

// grade turns into warnings what the flags ask to tolerate.
func (f *reportFlags) grade(outcome *rule.Outcome) {
	if !f.auditWarn && !f.allowUnavailable {
		return
	}
	for _, review := range outcome.Reviews {
		for i := range review.Results {
			result := &review.Results[i]
			if f.auditWarn && result.Status == rule.Fail && !result.Denies || f.allowUnavailable && result.Cause == rule.CauseUnavailable {
				result.Status = rule.Warn
			}
		}
	}
}

// conclude grades an outcome, writes it, and ends the command with its exit code.
func (f *reportFlags) conclude(cmd *cobra.Command, in *inputs, outcome *rule.Outcome) error {
	f.grade(outcome)
	counted := make(chan policyreport.Summary, 1)
	go func() { counted <- policyreport.Summarize(policyreport.Current(outcome)) }() // while the formats sort their results
	if err := f.write(cmd, in, outcome, nil); err != nil {
		return err
	}
	switch summary := <-counted; {
	case troubled(outcome, summary):
		return exitCode(exitTrouble)
	case summary[rule.Fail] > 0 || slices.ContainsFunc(outcome.Reviews, deniedByViolation):
		return exitCode(exitViolation)
	case summary[rule.Warn] > 0:
		return exitCode(f.warnExitCode)
	}
	return nil
}

// deniedByViolation also finds a denial by a policy that is not scored, whose failures are warnings.
func deniedByViolation(review *rule.Review) bool {
	return review.Denied() && slices.ContainsFunc(review.Results, func(r rule.Result) bool { return r.Denies && r.Status != rule.Skip })
}

func troubled(outcome *rule.Outcome, summary policyreport.Summary) bool {
	return summary[rule.Error] > 0 || outcome.Diagnostics.HasErrors() ||
		slices.ContainsFunc(outcome.Requests, func(r *rule.UpdateRequest) bool { return r.State == rule.RequestFailed })
}

// write prints the diagnostics and every format. A command may have writers of its own.
func (f *reportFlags) write(cmd *cobra.Command, in *inputs, outcome *rule.Outcome, own map[string]report.Writer) error {
	outcome.Diagnostics = slices.Concat(in.problems, outcome.Diagnostics)
	opts := f.options
	opts.Workers, opts.Version = in.options.Workers, version()
	opts.Notes = append(in.describe(), in.notes...)
	for _, skip := range in.skipped {
		if name := filepath.Base(skip.Path); name != config.Name && name != defaultBaseline {
			opts.Skipped = append(opts.Skipped, report.Skip(skip))
		}
	}
	opts.Color = colorFor(cmd.ErrOrStderr())
	if err := report.Diagnostics(cmd.ErrOrStderr(), outcome.Diagnostics, opts); err != nil {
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
		return write(w, outcome, opts)
	})
}

// warnIdle names the policies that gave no result at all, unless their rules are for another command.
func warnIdle(outcome *rule.Outcome, couldRun func(*rule.Meta) bool) {
	busy := map[*rule.Policy]bool{}
	for _, review := range outcome.Reviews {
		for i := range review.Results {
			busy[review.Results[i].Rule.Policy] = true
		}
	}
	var idle []string
	for _, policy := range outcome.Policies {
		if !busy[policy] && (len(policy.Rules) == 0 || slices.ContainsFunc(policy.Rules, func(r rule.Rule) bool { return couldRun(r.Meta()) })) {
			idle = append(idle, policy.Path())
		}
	}
	if len(idle) > 0 && len(outcome.Reviews) > 0 {
		outcome.Diagnostics.Warnf(diag.Pos{}, "unmatched", "policies that matched nothing: %s", strings.Join(idle, ", "))
	}
}
