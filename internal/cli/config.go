package cli

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cli/config"
	"github.com/kpol-dev/kpol/internal/input"
)

// attachConfig makes each command that runs a cluster take its flags' values from the configuration file.
func attachConfig(root *cobra.Command) {
	commands := config.Commands{}
	for _, cmd := range root.Commands() {
		if cmd.Flags().Lookup("policy") == nil && cmd.Flags().Lookup("workers") == nil {
			continue
		}
		commands[cmd.Name()] = cmd.Flags()
		cmd.Flags().String("config", input.ConfigFile, "take the flags that are not given from `FILE`; \"\" for none")
		cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
			file := configOf(cmd)
			data, err := os.ReadFile(file)
			switch {
			case file == "" || errors.Is(err, fs.ErrNotExist) && !cmd.Flags().Changed("config"):
				return nil
			case err != nil:
				return err
			}
			return config.Apply(file, data, commands, cmd.Name())
		}
	}
}

func configOf(cmd *cobra.Command) string { return cmd.Flag("config").Value.String() }
