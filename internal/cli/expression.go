package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/input/fixture"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// expressionCommand is kpol jp or kpol cel.
type expressionCommand struct {
	evaluate  func(source string, doc any, env *rule.Env) (any, error)
	functions func() []string

	run                   runFlags
	state                 []string
	userFile, contextFile string
	noDefaults, list      bool
}

func newJP() *cobra.Command {
	return (&expressionCommand{evaluate: evaluateJP, functions: jpFunctions}).command(&cobra.Command{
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
	evaluate := func(source string, _ any, env *rule.Env) (any, error) { return celenv.Evaluate(source, env) }
	return (&expressionCommand{evaluate: evaluate, functions: celFunctions}).command(&cobra.Command{
		Use:   "cel EXPRESSION [FILE]",
		Short: "Evaluate a CEL expression as a policy would",
		Long: `Cel evaluates an expression for each document of a file, or of - for standard input.
The document is object, in the request that creates it.`,
		Example: `  kpol cel 'object.spec.containers.map(c, c.image)' pod.yaml
  kpol cel --functions`,
	})
}

func (c *expressionCommand) command(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = cobra.MaximumNArgs(2), c.execute
	flags := cmd.Flags()
	c.run.register(flags)
	flags.BoolVar(&c.list, "functions", false, "list the functions")
	flags.StringSliceVar(&c.state, "state", nil, "read further objects for lookups from `PATH`")
	flags.StringVarP(&c.userFile, "userinfo", "u", "", "read the requesting user from `FILE`")
	flags.StringVar(&c.contextFile, "context-file", "", "read further objects, image data and mocks from `FILE`")
	flags.BoolVar(&c.noDefaults, "no-defaults", false, "leave out the API server's defaults")
	return cmd
}

func (c *expressionCommand) execute(cmd *cobra.Command, args []string) error {
	if c.list {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(c.functions(), "\n"))
		return err
	}
	if len(args) == 0 {
		return errors.New("no expression given")
	}
	opts, err := c.run.options()
	if err != nil {
		return err
	}
	docs, problems := readSubjects(cmd, args[1:])
	world := c.start(opts, docs, &problems)
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	for _, doc := range docs {
		result, err := c.evaluate(args[0], doc.Tree, world.CreationEnv(kube.New(value.MapAt(doc.Tree), doc.Source)))
		if err == nil {
			err = encoder.Encode(result)
		}
		problems.Add(diag.Pos{Source: doc.Source}, diag.CodeExpression, err)
	}
	return diagnose(cmd, problems)
}

// readSubjects returns the documents of the file, or one empty document if none is named.
func readSubjects(cmd *cobra.Command, files []string) (docs []loader.Document, problems diag.List) {
	switch {
	case len(files) == 0:
		return []loader.Document{{Tree: map[string]any{}}}, nil
	case files[0] == "-":
		data, err := io.ReadAll(cmd.InOrStdin())
		docs, problems = loader.ParseDocuments("stdin", data)
		problems.Add(diag.Pos{}, diag.CodeInput, err)
	default:
		docs, problems = loader.ReadDocuments(files[0])
	}
	if len(docs) == 0 && !problems.HasErrors() {
		problems.Errorf(diag.InFile(files[0], 0), diag.CodeInput, "the file holds no document")
	}
	return docs, problems
}

// start returns a cluster that holds the file's objects, and what the flags add.
func (c *expressionCommand) start(opts cluster.Options, docs []loader.Document, problems *diag.List) *cluster.Cluster {
	state := loader.Load(c.state, loader.Options{})
	problems.Join(state.Diagnostics)
	context := fixture.ReadContext(c.contextFile, problems)
	context.Configure(&opts, problems)
	objects := slices.Concat(state.Objects, context.Objects(problems))
	for _, doc := range docs {
		if o := kube.New(value.MapAt(doc.Tree), doc.Source); o.Kind != "" && o.Version != "" {
			objects = append(objects, o)
		}
	}
	opts.Client.User, opts.Admission.NoDefaults = requestingUser(c.userFile, problems), c.noDefaults
	world := cluster.New(opts)
	world.Seed(objects)
	return world
}

func evaluateJP(source string, doc any, env *rule.Env) (any, error) {
	if inner := vars.Find(source); len(inner) == 1 && strings.HasPrefix(source, "{{") && strings.HasSuffix(source, "}}") {
		source = inner[0].Source // pasted from a policy
	}
	expr, err := jp.Compile(source)
	if err != nil {
		return nil, err
	}
	scope := vars.NewScope(env, &rule.Meta{Policy: &rule.Policy{Object: &kube.Object{}}})
	if slices.ContainsFunc(expr.Paths(), func(path value.Path) bool {
		return len(path) > 0 && slices.Contains(vars.Builtins(), path[0]) && value.MapAt(doc)[path[0]] == nil
	}) {
		doc = scope
	}
	return expr.Search(doc, scope)
}

func jpFunctions() (lines []string) {
	for _, function := range jp.Functions() {
		lines = append(lines, function.Signature, "    "+function.Doc)
	}
	return lines
}

func celFunctions() (lines []string) {
	for _, function := range celenv.Functions() {
		lines = append(lines, function.Signatures...)
	}
	return lines
}
