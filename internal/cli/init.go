package cli

import (
	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cli/config"
	"github.com/kpol-dev/kpol/internal/command/setup"
	"github.com/kpol-dev/kpol/internal/input"
)

type initCommand struct {
	opts setup.Options
}

func newInit() *cobra.Command {
	var c initCommand
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a " + input.ConfigFile + " for the repository in the current folder",
		Long: `Init looks for policies and for what the repository deploys, and writes them to ` + input.ConfigFile + `.
After that, "kpol apply" needs no flags, and CI and the hook share one configuration.`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&c.opts.Policies, "policies", "p", nil, "take the policies in `PATH` instead of looking for them")
	flags.BoolVar(&c.opts.Force, "force", false, "replace the file if it exists")
	return cmd
}

func (c *initCommand) run(cmd *cobra.Command, _ []string) error {
	c.opts.Version = config.Version
	lines, err := setup.Run(c.opts)
	if err != nil {
		return err
	}
	return printLines(cmd, lines)
}
