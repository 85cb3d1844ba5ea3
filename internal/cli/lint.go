package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/command/lint"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/report"
)

type lintCommand struct {
	input           inputFlags
	output          formatFlag
	ignore          []string
	strict, changed bool
}

func newLint() *cobra.Command {
	c := lintCommand{input: inputFlags{namespace: "default"}}
	cmd := &cobra.Command{
		Use:   "lint [PATH...]",
		Short: "Find policies that a cluster refuses, or that load and mislead",
		Long: `Lint reports what a cluster would refuse in policies and exceptions as errors, and warns of
those that load and do something else than they seem to. It checks the paths, or else -p and -e.

Exit codes: 0 no error, 1 a warning under --strict, 2 an error.`,
		Example: `  kpol lint policies/
  kpol lint policies/ --strict --ignore deprecated -o sarif=lint.sarif`,
		RunE: c.run,
	}
	flags := cmd.Flags()
	c.input.renderFlags.register(flags)
	c.output.register(cmd, report.ProblemFormats())
	flags.StringSliceVarP(&c.input.policies, "policy", "p", nil, "read all policies, which exceptions may name, from `PATH` (repeats)")
	flags.StringSliceVarP(&c.input.exceptions, "exception", "e", nil, "read PolicyExceptions from `PATH`")
	flags.StringSliceVarP(&c.input.resources, "resource", "r", nil, "read CRDs, exceptions and bindings from the manifests in `PATH` (repeats)")
	flags.StringSliceVar(&c.ignore, "ignore", nil, "leave out the warnings with this `CODE` (repeats)")
	flags.BoolVar(&c.strict, "strict", false, "exit with 1 if there are warnings")
	flags.BoolVar(&c.changed, "changed", false, "take the paths as the files of a commit, and report only on what they affect")
	return cmd
}

func (c *lintCommand) run(cmd *cobra.Command, args []string) error {
	destinations, err := c.output.destinations("text")
	if err != nil {
		return err
	}
	if err := c.checkIgnored(); err != nil {
		return err
	}
	if len(c.input.policies) == 0 && (c.changed || len(args) == 0) {
		c.input.policies = []string{"."}
	}
	repo, err := c.input.render(loader.New(c.input.loaderOptions(cmd)), time.Now())
	if err != nil {
		return err
	}
	subject := c.subject(repo, args)
	problems, checked := c.check(subject, repo)
	if checked == 0 && !c.changed && !problems.HasErrors() {
		problems.Errorf(diag.Pos{}, diag.CodeInput, "no policy found")
	}

	warnings := len(slices.DeleteFunc(slices.Clone(problems), func(d *diag.Diagnostic) bool { return d.Severity != diag.Warning }))
	summary := fmt.Sprintf("%s: %s, %s\n", diag.Count(checked, "document", "documents"),
		diag.Count(len(problems)-warnings, "error", "errors"), diag.Count(warnings, "warning", "warnings"))
	err = emit(cmd, destinations, func(w io.Writer, format string) error {
		return report.Problems(w, format, problems, summary, report.Options{Color: colorFor(w), Version: version(), Codes: lint.Codes()})
	})
	switch {
	case err != nil:
		return err
	case problems.HasErrors():
		return exitCode(exitTrouble)
	case warnings > 0 && c.strict:
		return exitCode(exitViolation)
	}
	return nil
}

func (c *lintCommand) checkIgnored() error {
	known := []string{string(diag.CodePolicy), string(diag.CodeValue), string(loader.CodeDuplicate), string(loader.CodeObject)}
	for code := range lint.Codes() {
		known = append(known, string(code))
	}
	slices.Sort(known)
	for _, code := range c.ignore {
		if !slices.Contains(known, code) {
			return fmt.Errorf("--ignore: no warning has the code %q%s (there are: %s)", code, diag.Suggest(code, known), strings.Join(known, ", "))
		}
	}
	return nil
}

// subject returns what is to be reported on.
func (c *lintCommand) subject(repo repository, args []string) *loader.Result {
	if len(args) > 0 && !c.changed {
		return repo.renderer.Load(args).All()
	}
	// Of the manifests, only the exceptions and bindings are lint's business.
	subject, change := &loader.Result{Diagnostics: repo.policySide.Walk.Diagnostics}, repo.renderer.Change(args)
	wanted := func(u *render.Unit) bool { return !c.changed || change.Affects(u) }
	for _, unit := range repo.policySide.Units {
		if wanted(unit) {
			subject.Join(&unit.Result)
		}
	}
	for _, unit := range repo.resourceSide.Units {
		if wanted(unit) {
			subject.Objects = append(subject.Objects, kube.Filter(unit.Objects, policydoc.IsCompanion)...)
		}
	}
	return subject
}

// check lints the subject among all else that was read, and counts its documents.
func (c *lintCommand) check(subject *loader.Result, repo repository) (problems diag.List, checked int) {
	own := map[*diag.Source]bool{}
	for _, o := range kube.Filter(subject.Objects, policydoc.Is) {
		own[o.Source] = true
	}
	beside := kube.Filter(repo.resourceSide.All().Objects, func(o *kube.Object) bool { return o.IsCRD() || policydoc.IsCompanion(o) })
	found := lint.Check(slices.Concat(subject.Objects, repo.policySide.All().Objects, beside))
	found = slices.DeleteFunc(found, func(d *diag.Diagnostic) bool { return d.Pos.Source != nil && !own[d.Pos.Source] })
	return slices.DeleteFunc(slices.Concat(subject.Diagnostics, found), func(d *diag.Diagnostic) bool {
		return d.Severity == diag.Warning && slices.Contains(c.ignore, string(d.Code))
	}).Sorted(), len(own)
}
