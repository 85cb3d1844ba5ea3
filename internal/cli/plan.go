package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/command/plan"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/gitrev"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report"
)

type planCommand struct {
	input                       inputFlags
	report                      reportFlags
	revision                    string
	fromPolicies, fromResources []string
	failOn                      []string
	sameVerdicts                bool

	tree *gitrev.Tree // open while findings may still read the earlier files
}

func newPlan() *cobra.Command {
	var c planCommand
	cmd := &cobra.Command{
		Use:   "plan -p POLICIES -r MANIFESTS --from REV",
		Short: "Show what a change denies, creates, rewrites and deletes",
		Long: `Plan builds the cluster of an earlier revision, and then syncs it to today's files: policies
first, then changed manifests, then deletions, then a background scan. It shows the
differences, and exits 1 only for a violation that is new.`,
		Example: `  kpol plan -p policies/ -r manifests/ --from origin/main
  kpol plan -p policies/ -r manifests/ --from HEAD~1 --fail-on delete -o markdown=comment.md
  kpol plan -p cel-policies/ -r manifests/ --from-policies policies/ --same-verdicts`,
		RunE: c.run,
	}
	c.input.register(cmd)
	c.report.register(cmd, "changes", "markdown")
	flags := cmd.Flags()
	flags.StringVar(&c.revision, "from", "", "read the earlier files at git revision `REV`")
	flags.StringSliceVar(&c.fromPolicies, "from-policies", nil, "read the earlier policies from `PATH` (default: as -p)")
	flags.StringSliceVar(&c.fromResources, "from-resources", nil, "read the earlier manifests from `PATH` (default: as -r)")
	flags.StringSliceVar(&c.failOn, "fail-on", nil, "also exit 1 if the change would `delete`, orphan, change or create generated objects")
	flags.BoolVar(&c.sameVerdicts, "same-verdicts", false, "exit 0 only if every object gets the same verdict and final form as before")
	return cmd
}

func (c *planCommand) check() error {
	if c.revision == "" && len(c.fromPolicies)+len(c.fromResources) == 0 {
		return errors.New("nothing to compare with; give --from, --from-policies or --from-resources")
	}
	for _, action := range c.failOn {
		if !slices.Contains(plan.Actions(), plan.Action(action)) {
			return fmt.Errorf("--fail-on %q is not one of %v", action, plan.Actions())
		}
	}
	return nil
}

func (c *planCommand) run(cmd *cobra.Command, args []string) error {
	if err := errors.Join(c.input.takeArgs(args), c.report.prepare(), c.check()); err != nil {
		return err
	}
	files := loader.New(c.input.loaderOptions(cmd))
	today, err := c.input.load(files)
	if err != nil {
		return err
	}
	today.options.Admission.Timed = c.report.timed(&c.input.runFlags)
	earlier, err := c.loadEarlier(cmd, files, today)
	if c.tree != nil {
		defer c.tree.Close()
	}
	if err != nil {
		return err
	}
	// A change may well remove the last policy or the last manifest, but one side must have some.
	both := inputs{policies: slices.Concat(today.policies, earlier.policies)}
	both.requireWork(len(today.manifests) + len(earlier.manifests))
	today.problems.Join(both.problems)

	compare := c.synchronize
	if c.sameVerdicts {
		compare = c.applyBoth
	}
	record, describe, differs := compare(earlier, today)
	run := today.conclude(record)
	record.Diagnostics = run.Diagnostics
	return cmp.Or(c.report.write(cmd, today, run, planWriters(describe)), c.report.exit(run.Verdict.Gate(differs)))
}

func (c *planCommand) loadEarlier(cmd *cobra.Command, files *loader.Loader, today *inputs) (earlier *inputs, err error) {
	flags := c.input
	if len(c.fromPolicies) > 0 {
		flags.policies = c.fromPolicies
	}
	if len(c.fromResources) > 0 {
		flags.resources = c.fromResources
	}
	if c.revision != "" {
		tree, err := gitrev.Open(cmd.Context(), c.revision)
		if err != nil {
			return nil, err
		}
		c.tree = tree
		opts := flags.loaderOptions(cmd)
		opts.Files = tree
		files = loader.New(opts)
		isNew := func(path string) bool {
			_, err := tree.Stat(path)
			return errors.Is(err, fs.ErrNotExist)
		}
		for _, paths := range []*[]string{&flags.policies, &flags.exceptions, &flags.resources} {
			if slices.Contains(*paths, "-") {
				return nil, errors.New("standard input has no earlier revision; use --from-policies and --from-resources")
			}
			*paths = slices.DeleteFunc(slices.Clone(*paths), isNew)
		}
		// What describes the cluster, rather than the repository, is the same on both sides.
		flags.state, flags.params, flags.targets, flags.configFile = nil, nil, nil, ""
	}
	if earlier, err = flags.load(files); err != nil {
		return nil, err
	}
	crds := slices.Concat(earlier.options.Store.CRDs, today.options.Store.CRDs)
	earlier.options, earlier.existing = today.options, slices.Concat(earlier.existing, today.existing)
	earlier.options.Store.CRDs = crds
	return earlier, nil
}

// excuseEarlier passes the earlier side's problems on. At a revision they are
// warnings, since a change must be able to mend them.
func (c *planCommand) excuseEarlier(earlier, today *inputs) {
	for _, problem := range earlier.problems {
		if problem.Severity != diag.Error || slices.Contains(today.problems, problem) {
			continue
		}
		noted := *problem
		noted.Message = "before the change: " + noted.Message
		if !c.sameVerdicts && (c.revision != "" || problem.Code != diag.CodeInput) {
			noted.Severity = diag.Warning
		}
		today.problems = append(today.problems, &noted)
	}
}

func (c *planCommand) synchronize(earlier, today *inputs) (*outcome.Record, func() *plan.Document, bool) {
	cluster := earlier.start()
	c.excuseEarlier(earlier, today)
	p := plan.Make(cluster,
		plan.Side{Policies: earlier.policies, Manifests: earlier.manifests},
		plan.Side{Policies: today.policies, Manifests: today.manifests}, c.report.grade)
	fails := p.Violates() || slices.ContainsFunc(c.failOn, func(action string) bool { return p.Does(plan.Action(action)) })
	return p.Outcome, func() *plan.Document { return p.Document(c.input.workers) }, fails
}

func (c *planCommand) applyBoth(earlier, today *inputs) (*outcome.Record, func() *plan.Document, bool) {
	apply := func(in *inputs) *outcome.Record {
		cluster := in.start()
		cluster.Apply(in.manifests)
		record := cluster.Record()
		c.report.grade(record)
		return record
	}
	before, after := apply(earlier), apply(today)
	c.excuseEarlier(earlier, today)
	if outcome.New(outcome.Remarks{}, before).Verdict == outcome.Incomplete {
		today.problems.Errorf(diag.Pos{}, diag.CodeInput, "the earlier policies cannot judge every object; kpol apply with them shows why")
	}
	differences := plan.Compare(before, after)
	return after, func() *plan.Document { return plan.Comparison(differences, after) }, len(differences) > 0
}

func planWriters(describe func() *plan.Document) map[string]report.Writer {
	document := sync.OnceValue(describe)
	return map[string]report.Writer{
		"text": func(w io.Writer, _ *outcome.Outcome, opts report.Options) error {
			return document().WriteText(w, opts.Color)
		},
		"markdown": func(w io.Writer, _ *outcome.Outcome, _ report.Options) error { return document().WriteMarkdown(w) },
		"changes":  func(w io.Writer, _ *outcome.Outcome, _ report.Options) error { return document().WriteJSON(w) },
	}
}
