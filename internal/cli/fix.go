package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/command/fix"
)

type fixCommand struct {
	opts  fix.Options
	input inputFlags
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
	flags := cmd.Flags()
	c.input.register(flags, &c.opts.Input)
	flags.BoolVar(&c.opts.Write, "write", false, "change the files")
	return cmd
}

func (c *fixCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.input.prepare(cmd, args); err != nil {
		return err
	}
	result, err := fix.Run(c.opts)
	if err != nil {
		return err
	}
	err = cmp.Or(result.WriteDiff(cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout())), diagnose(cmd, result.Problems), exit(result.Verdict))
	fmt.Fprintln(cmd.ErrOrStderr(), result.Summary)
	return err
}
