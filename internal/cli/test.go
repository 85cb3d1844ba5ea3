package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/command/test/chainsaw"
	"github.com/kpol-dev/kpol/internal/command/test/suite"
	"github.com/kpol-dev/kpol/internal/command/test/testrun"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/parallel"
	"github.com/kpol-dev/kpol/internal/value"
)

type testCommand struct {
	run                              runFlags
	crds                             []string
	output                           formatFlag
	coverage, init                   bool
	threshold                        float64
	policies, resources              []string
	fileName, only, selector         string
	strict, verbose, skipUnsupported bool
}

func newTest() *cobra.Command {
	var c testCommand
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run kyverno-test.yaml suites and Chainsaw tests",
		Long: `Test runs the test files that it is given, and those that it finds in folders
(by default the current one). Nothing needs a cluster, and nothing is executed.`,
		Example: `  kpol test policies/
  kpol test --strict -o junit=results.xml .
  kpol test -t 'policy=disallow-*,resource=web' .
  kpol test --coverage-threshold 80 policies/
  kpol test --init -p policy.yaml -r examples.yaml`,
		RunE: c.execute,
	}
	flags := cmd.Flags()
	c.run.register(flags)
	c.output.register(cmd, []string{"junit", "text"})
	flags.StringVarP(&c.fileName, "file-name", "f", "", "in folders, also take files of this `NAME`")
	flags.StringSliceVar(&c.crds, "crds", nil, "read the CustomResourceDefinitions that the tests assume from `PATH`")
	flags.StringVar(&c.only, "only", "", "run only the tests whose name or path holds `TEXT`")
	flags.StringVarP(&c.selector, "test-case-selector", "t", "", "check only some expectations of suites (`policy=P,rule=R,resource=N`, with wildcards)")
	flags.BoolVar(&c.strict, "strict", false, "fail an expectation that holds only because nothing was compared")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "also list the expectations that hold")
	flags.BoolVar(&c.skipUnsupported, "skip-unsupported", false, "do not fail the run for tests that kpol cannot replay")
	flags.BoolVar(&c.coverage, "coverage", false, "list the rules that no test saw pass, or fail")
	flags.Float64Var(&c.threshold, "coverage-threshold", 0, "exit 1 if the coverage is below `PERCENT`")
	flags.BoolVar(&c.init, "init", false, "write a suite that expects today's results into the folder given (default "+defaultSuiteDir+")")
	flags.StringSliceVarP(&c.policies, "policy", "p", nil, "for --init, read policies from `PATH`")
	flags.StringSliceVarP(&c.resources, "resource", "r", nil, "for --init, read manifests from `PATH`")
	return cmd
}

func (c *testCommand) execute(cmd *cobra.Command, args []string) error {
	destinations, outputErr := c.output.destinations("text")
	suiteOptions, optionsErr := c.suiteOptions()
	if err := errors.Join(outputErr, optionsErr); err != nil {
		return err
	}
	if c.init {
		return c.draft(cmd, args, suiteOptions.Cluster)
	}
	if len(args) == 0 {
		args = []string{"."}
	}
	docs, problems := testrun.Find(args, c.fileName, func(doc loader.Document) bool { return suite.Is(doc) || chainsaw.Is(doc) })
	crds := loader.Load(c.crds, loader.Options{Workers: c.run.workers})
	problems.Join(crds.Diagnostics)
	suiteOptions.Cluster.Store.CRDs = crds.Objects
	replayer := chainsaw.NewReplayer(suiteOptions.Cluster)
	docs = slices.DeleteFunc(docs, func(doc loader.Document) bool {
		return !strings.Contains(doc.Source.File, c.only) && !strings.Contains(value.StringAt(doc.Tree, "metadata", "name"), c.only)
	})
	tests := make([]*testrun.Test, len(docs))
	parallel.For(c.run.workers, len(docs), func(i int) {
		if chainsaw.Is(docs[i]) {
			tests[i] = replayer.Run(docs[i])
		} else {
			tests[i] = suite.Run(docs[i], suiteOptions)
		}
		if c.strict {
			tests[i].Tighten()
		}
	})
	tests = slices.DeleteFunc(tests, func(t *testrun.Test) bool { return t.State() == testrun.Passed && len(t.Checks) == 0 })
	if len(tests) == 0 && !problems.HasErrors() {
		problems.Errorf(diag.Pos{}, diag.CodeInput, "no test found")
	}
	var coverage *testrun.Coverage
	if c.coverage || c.threshold > 0 {
		coverage = new(c.cover(args, tests, suiteOptions.Cluster))
	}
	return c.conclude(cmd, destinations, tests, coverage, problems)
}

func unsupported(t *testrun.Test) bool { return t.State() == testrun.NotRun && !t.Disabled }

func (c *testCommand) suiteOptions() (opts suite.Options, err error) {
	fields := map[string]*string{"policy": &opts.Policy, "rule": &opts.Rule, "resource": &opts.Resource}
	for term := range strings.FieldsFuncSeq(c.selector, func(r rune) bool { return r == ',' }) {
		name, pattern, _ := strings.Cut(strings.TrimSpace(term), "=")
		if fields[name] == nil {
			return opts, fmt.Errorf("the selector %q is not policy=, rule= or resource=", term)
		}
		*fields[name] = pattern
	}
	opts.Cluster, err = c.run.options()
	return opts, err
}

// cover measures coverage, also of the policies under paths that no test loads.
func (c *testCommand) cover(paths []string, tests []*testrun.Test, base cluster.Options) testrun.Coverage {
	var policies []*rule.Policy
	for _, doc := range kube.Filter(loader.Load(paths, loader.Options{Workers: base.Workers}).Objects, policydoc.IsPolicy) {
		world := cluster.New(base) // one each, since folders may hold namesakes
		world.Install([]*kube.Object{doc})
		policies = append(policies, world.Policies()...)
	}
	return testrun.Cover(tests, policies)
}

// conclude writes the outcome and ends with its exit code. The coverage may be nil.
func (c *testCommand) conclude(cmd *cobra.Command, destinations []destination, tests []*testrun.Test, coverage *testrun.Coverage, problems diag.List) error {
	for _, t := range tests {
		problems.Join(t.Problems)
	}
	trouble := diagnose(cmd, problems)
	err := emit(cmd, destinations, func(w io.Writer, format string) error {
		if format == "junit" {
			return testrun.WriteJUnit(w, tests)
		}
		err := testrun.WriteText(w, tests, testrun.Options{Color: colorFor(w), Verbose: c.verbose})
		if err != nil || coverage == nil {
			return err
		}
		return coverage.WriteText(w)
	})
	switch {
	case err != nil || trouble != nil:
		return cmp.Or(err, trouble)
	case !c.skipUnsupported && slices.ContainsFunc(tests, unsupported):
		return exitCode(exitTrouble)
	case coverage != nil && coverage.Percent() < c.threshold:
		fmt.Fprintf(cmd.ErrOrStderr(), "coverage is below the threshold of %g%%\n", c.threshold)
		return exitCode(exitViolation)
	case testrun.Count(tests)[testrun.Failed] > 0:
		return exitCode(exitViolation)
	}
	return nil
}
