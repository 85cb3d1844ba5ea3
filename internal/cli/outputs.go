package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
)

// destination is one -o FORMAT[=FILE].
type destination struct {
	format, file string // no file means standard output
}

// formatFlag is the repeatable -o flag.
type formatFlag struct {
	specs, formats []string

	destinations []destination
	options      report.Options
}

func (f *formatFlag) register(cmd *cobra.Command, formats []string) {
	f.formats = formats
	cmd.Flags().StringArrayVarP(&f.specs, "output", "o", nil,
		"write `FORMAT[=FILE]` (repeats; default text): "+strings.Join(formats, ", "))
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// prepare checks the flag. Standard output gets the fallback format unless another one takes it.
func (f *formatFlag) prepare(fallback string) error {
	var all []destination
	for _, spec := range f.specs {
		format, file, toFile := strings.Cut(spec, "=")
		next := destination{format, file}
		switch {
		case !slices.Contains(f.formats, format):
			return fmt.Errorf("unknown output format %q%s (there are: %s)", format, diag.Suggest(format, f.formats), strings.Join(f.formats, ", "))
		case toFile && file == "":
			return fmt.Errorf("-o %s names no file", spec)
		case slices.Contains(all, next):
			continue
		case slices.ContainsFunc(all, func(d destination) bool { return d.file == file }):
			return fmt.Errorf("two formats go to %s; give one of them its own file, as in -o %s=FILE", cmp.Or(file, "standard output"), format)
		}
		all = append(all, next)
	}
	if !slices.ContainsFunc(all, func(d destination) bool { return d.file == "" }) {
		all = append(all, destination{format: fallback})
	}
	f.destinations, f.options.Version = all, version()
	return nil
}

// emit writes every destination, even if one fails.
func (f *formatFlag) emit(cmd *cobra.Command, write func(w io.Writer, format string, opts report.Options) error) (err error) {
	for _, d := range f.destinations {
		writeTo := func(w io.Writer) error {
			opts := f.options
			opts.Color = colorFor(w)
			return write(w, d.format, opts)
		}
		if d.file == "" {
			err = errors.Join(err, writeTo(cmd.OutOrStdout()))
		} else {
			err = errors.Join(err, writeFile(d.file, writeTo))
		}
	}
	return err
}

// reportFlags say how an outcome is graded and written.
type reportFlags struct {
	formatFlag
	scope        string
	policyReport bool
	warnExitCode int
}

func (f *reportFlags) register(cmd *cobra.Command, formats []string, tolerance *outcome.Tolerance) {
	f.formatFlag.register(cmd, formats)
	flags := cmd.Flags()
	flags.StringVar(&f.scope, "report-scope", string(policyreport.ByResource), "give each `resource`, namespace, cluster or helm chart a report")
	flags.IntVar(&f.options.ChunkSize, "report-chunk-size", policyreport.DefaultChunkSize, "split a report of several objects at `N` results")
	flags.BoolVar(&f.options.OpenReports, "openreports", false, "write openreports.io reports instead of wgpolicyk8s.io ones")
	flags.BoolVar(&f.policyReport, "policy-report", false, "print PolicyReports instead of text, as -o yaml does")
	flags.BoolVar(&tolerance.Audit, "audit-warn", false, "report violations of Audit rules as warnings")
	flags.IntVar(&f.warnExitCode, "warn-exit-code", 0, "exit with `CODE` if there are warnings and nothing worse")
	flags.BoolVar(&tolerance.Unavailable, "allow-unavailable", false, "report rules that need a registry or a service as warnings, not errors")
}

// prepare checks the flags, and has results timed if a format shows that. A fixed clock measures nothing.
func (f *reportFlags) prepare(run runtimeFlags) (err error) {
	fallback := "text"
	if f.policyReport {
		fallback = "yaml"
	}
	if err = f.formatFlag.prepare(fallback); err != nil {
		return err
	}
	run.runtime.Timed = run.now == "" && slices.ContainsFunc(f.destinations, func(d destination) bool { return d.format == "metrics" })
	f.options.Workers = run.runtime.Workers
	f.options.Scope, err = policyreport.ParseScope(f.scope)
	return err
}

// conclude writes an outcome, and ends the command with its exit code.
func (f *reportFlags) conclude(cmd *cobra.Command, run *outcome.Outcome) error {
	verdict := exit(run.Verdict)
	if run.Verdict == outcome.Warned {
		verdict = exitCode(f.warnExitCode)
	}
	return cmp.Or(diagnose(cmd, run.Diagnostics), f.emit(cmd, func(w io.Writer, format string, opts report.Options) error {
		return report.Write(w, format, run, opts)
	}), verdict)
}

func diagnose(cmd *cobra.Command, problems diag.List) error {
	return report.Diagnostics(cmd.ErrOrStderr(), problems, report.Options{Color: colorFor(cmd.ErrOrStderr())})
}

func printLines(cmd *cobra.Command, lines []string) error {
	_, err := fmt.Fprintln(cmd.OutOrStdout(), report.PrintableLines(strings.Join(lines, "\n")))
	return err
}

func writeFile(name string, write func(io.Writer) error) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
