package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/command/fix"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/report"
)

type fixCommand struct {
	input inputFlags
	write bool
}

func newFix() *cobra.Command {
	var c fixCommand
	cmd := &cobra.Command{
		Use:   "fix -p POLICIES -r MANIFESTS [PATH...]",
		Short: "Write the changes of mutate rules into the manifests",
		Long: `Fix shows as a diff what the mutate rules change in the manifests, and with --write makes those
changes in the files. Comments, order, quoting and all other lines stay, and no API default is added.

Exit codes: 0 the files hold every change, 1 some change is not written, 2 kpol could not judge everything.`,
		Example: `  kpol fix -p policies/ -r manifests/
  kpol fix -p policies/ -r manifests/ --write`,
		RunE: c.run,
	}
	c.input.register(cmd)
	cmd.Flags().BoolVar(&c.write, "write", false, "change the files")
	return cmd
}

func (c *fixCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.input.takeArgs(args); err != nil {
		return err
	}
	in, err := c.input.loadWork(cmd)
	if err != nil {
		return err
	}
	result := fix.Plan(fix.Input{
		Options: in.options, Existing: in.existing, Manifests: in.manifests, AnyUser: c.input.userFile == "",
		Start: func(opts cluster.Options, existing []*kube.Object) *cluster.Cluster {
			in.options, in.existing = opts, existing
			return in.start()
		},
	})
	problems := slices.Concat(in.problems, result.Problems)

	out := cmd.OutOrStdout()
	files, objects := 0, 0
	for _, file := range result.Files {
		diff := file.Diff()
		if isTerminal(out) { // elsewhere it must stay fit for patch
			diff = report.PrintableLines(strings.ReplaceAll(diff, "\r\n", "\n"))
		}
		if _, err := fmt.Fprint(out, diff); err != nil {
			return err
		}
		if c.write {
			if err := file.Write(); err != nil {
				problems.Errorf(diag.InFile(file.Name, 0), diag.CodeInput, "cannot write: %v", err)
				continue
			}
		}
		files, objects = files+1, objects+file.Objects()
	}
	err = diagnose(cmd, problems)
	fmt.Fprintln(cmd.ErrOrStderr(), c.summary(files, objects, result.Left))
	if err == nil && (result.Left > 0 || files > 0 && !c.write) {
		return exitCode(exitViolation)
	}
	return err
}

func (c *fixCommand) summary(files, objects, left int) string {
	amount := diag.Count(objects, "object", "objects") + " in " + diag.Count(files, "file", "files")
	text := "--write would fix " + amount
	if files == 0 {
		text = "no file to change"
	} else if c.write {
		text = "fixed " + amount
	}
	if left > 0 {
		text += "; " + diag.Count(left, "object", "objects") + " cannot be fixed"
	}
	return text
}
