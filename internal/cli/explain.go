package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/command/explain"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
)

type explainCommand struct {
	input  inputFlags
	output formatFlag
	rule   string
}

func newExplain() *cobra.Command {
	var c explainCommand
	cmd := &cobra.Command{
		Use:   "explain -p POLICIES -r MANIFESTS KIND/[NAMESPACE/]NAME",
		Short: "Show why each rule did, or did not, fire for one object",
		Long: `Explain runs apply, and traces one object: which clause of each match decided, the values of
variables and conditions, what failed, each mutation, and what the object triggered.
The object may be a generated one. The exit code is that object's.`,
		Example: `  kpol explain -p policies/ -r manifests/ Deployment/web
  kpol explain -p policies/ -r manifests/ Pod/shop/web --rule 'require-*' -o json`,
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}
	c.input.register(cmd)
	c.output.register(cmd, []string{"json", "text"})
	cmd.Flags().StringVar(&c.rule, "rule", "", "show only the rules or policies of this `NAME`; wildcards work")
	return cmd
}

func parseSubject(text string) (func(kube.Key) bool, error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 {
		return nil, fmt.Errorf("%q is not KIND/NAME or KIND/NAMESPACE/NAME", text)
	}
	return func(o kube.Key) bool {
		return strings.EqualFold(o.Kind, parts[0]) && o.Name == parts[len(parts)-1] && (len(parts) == 2 || o.Namespace == parts[1])
	}, nil
}

func (c *explainCommand) run(cmd *cobra.Command, args []string) error {
	isSubject, subjectErr := parseSubject(args[0])
	destinations, outputErr := c.output.destinations("text")
	if err := errors.Join(c.input.takeArgs(nil), subjectErr, outputErr); err != nil {
		return err
	}
	in, err := c.input.loadWork(cmd)
	if err != nil {
		return err
	}
	in.options.Admission.Explain = isSubject
	cluster := in.start()
	cluster.Apply(in.manifests)
	record := cluster.Record()

	accounts := explain.Of(record, c.rule)
	trouble := diagnose(cmd, slices.Concat(in.problems, record.Diagnostics, c.unexplained(args[0], accounts, record)))
	err = emit(cmd, destinations, func(w io.Writer, format string) error {
		if format == "json" {
			return explain.WriteJSON(w, accounts)
		}
		return explain.WriteText(w, accounts, colorFor(w))
	})
	switch {
	case err != nil || trouble != nil:
		return cmp.Or(err, trouble)
	case anyRule(accounts, func(r explain.Rule) bool { return r.Result == rule.Error.String() }):
		return exitCode(exitTrouble)
	case anyRule(accounts, func(r explain.Rule) bool { return r.Result == rule.Fail.String() || r.Denies }):
		return exitCode(exitViolation)
	}
	return nil
}

func anyRule(accounts []explain.Account, fits func(explain.Rule) bool) bool {
	return slices.ContainsFunc(accounts, func(a explain.Account) bool { return slices.ContainsFunc(a.Rules, fits) })
}

// unexplained reports an object or a rule that the run does not have.
func (c *explainCommand) unexplained(subject string, accounts []explain.Account, record *outcome.Record) (problems diag.List) {
	if len(accounts) == 0 {
		var names []string
		for _, review := range record.Reviews {
			names = append(names, review.Object.Kind+"/"+review.Object.Name)
		}
		problems.Errorf(diag.Pos{}, diag.CodeInput, "no manifest or generated object is %s%s", subject, diag.Suggest(subject, names))
	} else if c.rule != "" && !slices.ContainsFunc(record.Policies, func(p *rule.Policy) bool {
		return slices.ContainsFunc(p.Rules, func(r rule.Rule) bool { return explain.Names(c.rule, r.Meta()) })
	}) {
		problems.Errorf(diag.Pos{}, diag.CodeInput, "no rule or policy is named %q", c.rule)
	}
	return problems
}
