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
	"github.com/kpol-dev/kpol/internal/report"
)

// destination is one -o FORMAT[=FILE].
type destination struct {
	format, file string // no file means standard output
}

// formatFlag is the repeatable -o flag.
type formatFlag struct {
	specs   []string
	formats []string
}

func (f *formatFlag) register(cmd *cobra.Command, formats []string) {
	f.formats = formats
	cmd.Flags().StringArrayVarP(&f.specs, "output", "o", nil,
		"write `FORMAT[=FILE]` (repeats; default text): "+strings.Join(formats, ", "))
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

// destinations checks the flag. Standard output gets the fallback format unless another one takes it.
func (f *formatFlag) destinations(fallback string) ([]destination, error) {
	var all []destination
	for _, spec := range f.specs {
		format, file, toFile := strings.Cut(spec, "=")
		next := destination{format, file}
		switch {
		case !slices.Contains(f.formats, format):
			return nil, fmt.Errorf("unknown output format %q%s (there are: %s)", format, diag.Suggest(format, f.formats), strings.Join(f.formats, ", "))
		case toFile && file == "":
			return nil, fmt.Errorf("-o %s names no file", spec)
		case slices.Contains(all, next):
			continue
		case slices.ContainsFunc(all, func(d destination) bool { return d.file == file }):
			return nil, fmt.Errorf("two formats go to %s; give one of them its own file, as in -o %s=FILE", cmp.Or(file, "standard output"), format)
		}
		all = append(all, next)
	}
	if !slices.ContainsFunc(all, func(d destination) bool { return d.file == "" }) {
		all = append(all, destination{format: fallback})
	}
	return all, nil
}

// emit writes every destination, even if one fails.
func emit(cmd *cobra.Command, destinations []destination, write func(w io.Writer, format string) error) (err error) {
	for _, d := range destinations {
		if d.file == "" {
			err = errors.Join(err, write(cmd.OutOrStdout(), d.format))
		} else {
			err = errors.Join(err, writeFile(d.file, func(w io.Writer) error { return write(w, d.format) }))
		}
	}
	return err
}

// diagnose prints problems. If one is an error, it returns the exit code for that.
func diagnose(cmd *cobra.Command, problems diag.List) error {
	err := report.Diagnostics(cmd.ErrOrStderr(), problems, report.Options{Color: colorFor(cmd.ErrOrStderr())})
	if err == nil && problems.HasErrors() {
		return exitCode(exitTrouble)
	}
	return err
}

func writeFile(name string, write func(io.Writer) error) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
