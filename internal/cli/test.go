package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/chainsaw"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/parallel"
	"github.com/kpol-dev/kpol/internal/report"
	"github.com/kpol-dev/kpol/internal/suite"
	"github.com/kpol-dev/kpol/internal/testrun"
	"github.com/kpol-dev/kpol/internal/value"
)

type testCommand struct {
	run                              runFlags
	crds                             []string
	output                           formatFlag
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
  kpol test -t 'policy=disallow-*,resource=web' .`,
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
	return cmd
}

func (c *testCommand) execute(cmd *cobra.Command, args []string) error {
	destinations, outputErr := c.output.destinations("text")
	suiteOptions, optionsErr := c.suiteOptions()
	if err := errors.Join(outputErr, optionsErr); err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"."}
	}
	docs, problems := testrun.Find(args, c.fileName, func(doc loader.Document) bool { return suite.Is(doc) || chainsaw.Is(doc) })
	crds := loader.Load(c.crds, loader.Options{Workers: c.run.workers})
	problems.Join(crds.Diagnostics)
	suiteOptions.Cluster.CRDs = crds.Objects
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
	return c.conclude(cmd, destinations, tests, problems)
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

func (c *testCommand) conclude(cmd *cobra.Command, destinations []destination, tests []*testrun.Test, problems diag.List) error {
	for _, t := range tests {
		problems.Join(t.Problems)
	}
	err := errors.Join(
		report.Diagnostics(cmd.ErrOrStderr(), problems, report.Options{Color: colorFor(cmd.ErrOrStderr())}),
		emit(cmd, destinations, func(w io.Writer, format string) error {
			if format == "junit" {
				return testrun.WriteJUnit(w, tests)
			}
			return testrun.WriteText(w, tests, testrun.Options{Color: colorFor(w), Verbose: c.verbose})
		}),
	)
	switch counts := testrun.Count(tests); {
	case err != nil:
		return err
	case problems.HasErrors() || !c.skipUnsupported && slices.ContainsFunc(tests, unsupported):
		return exitCode(exitTrouble)
	case counts[testrun.Failed] > 0:
		return exitCode(exitViolation)
	}
	return nil
}
