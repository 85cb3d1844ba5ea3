package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/command/expression"
	"github.com/kpol-dev/kpol/internal/outcome"
)

// expressionCommand is kpol jp or kpol cel.
type expressionCommand struct {
	opts    expression.Options
	runtime runtimeFlags
	list    bool
}

func newJP() *cobra.Command {
	return newExpression(expression.JMESPath(), &cobra.Command{
		Use:   "jp EXPRESSION [FILE]",
		Short: "Evaluate a JMESPath expression as a policy would",
		Long: `Jp evaluates an expression for each document of a file, or of - for standard input.
It reads the document as written, or, if it starts from request, images or another
variable of policies, the request that creates the object.`,
		Example: `  kpol jp 'request.object.spec.containers[].image' pod.yaml
  kpol jp "time_add('2026-01-01T00:00:00Z', '36h')"
  kpol jp --functions`,
	})
}

func newCEL() *cobra.Command {
	return newExpression(expression.CEL(), &cobra.Command{
		Use:   "cel EXPRESSION [FILE]",
		Short: "Evaluate a CEL expression as a policy would",
		Long: `Cel evaluates an expression for each document of a file, or of - for standard input.
The document is object, in the request that creates it.`,
		Example: `  kpol cel 'object.spec.containers.map(c, c.image)' pod.yaml
  kpol cel --functions`,
	})
}

func newExpression(language expression.Language, cmd *cobra.Command) *cobra.Command {
	c := expressionCommand{opts: expression.Options{Language: language}}
	cmd.Args, cmd.RunE = cobra.MaximumNArgs(2), c.run
	flags := cmd.Flags()
	c.runtime.register(flags, &c.opts.Input.Runtime)
	flags.BoolVar(&c.list, "functions", false, "list the functions")
	flags.StringSliceVar(&c.opts.Input.State, "state", nil, "read further objects for lookups from `PATH`")
	flags.StringVarP(&c.opts.Input.UserFile, "userinfo", "u", "", "read the requesting user from `FILE`")
	flags.StringVar(&c.opts.Input.ContextFile, "context-file", "", "read further objects, image data and mocks from `FILE`")
	flags.BoolVar(&c.opts.Input.NoDefaults, "no-defaults", false, "leave out the API server's defaults")
	return cmd
}

func (c *expressionCommand) run(cmd *cobra.Command, args []string) error {
	if c.list {
		return printLines(cmd, c.opts.Language.Functions())
	}
	if len(args) == 0 {
		return errors.New("no expression given")
	}
	if err := c.runtime.prepare(cmd); err != nil {
		return err
	}
	c.opts.Source, c.opts.File = args[0], append(args, "")[1]
	result, err := expression.Run(c.opts)
	if err != nil {
		return err
	}
	_, err = result.JSON.WriteTo(cmd.OutOrStdout())
	return cmp.Or(err, diagnose(cmd, result.Problems), exit(outcome.VerdictOf(result.Problems)))
}
