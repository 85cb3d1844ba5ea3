package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/input/fixture"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
)

type applyCommand struct {
	input    inputFlags
	report   reportFlags
	baseline baselineFlags
	payloads []string
	changed  bool
}

func newApply() *cobra.Command {
	var c applyCommand
	cmd := &cobra.Command{
		Use:   "apply -p POLICIES -r MANIFESTS [PATH...]",
		Short: "Show what happens when manifests are applied under policies",
		Long: `Apply takes manifests through an in-memory cluster with Kyverno installed: API defaults,
mutation, validation, and the generate and mutate-existing rules that they trigger.
Lookups are served from the manifests and from --state.

Kustomizations are built, charts rendered and Flux paths followed.
Positional paths are further manifests or, if there is no -p, the policies.`,
		Example: `  kpol apply -p policies/ -r manifests/
  kpol apply -p policies/ -r . --changed $(git diff --name-only origin/main...)
  kpol apply -p policies/ -r manifests/ -o json=report.json
  kubectl get all -A -o yaml > live.yaml; kpol apply -p policies/ -r manifests/ --state live.yaml`,
		RunE: c.run,
	}
	c.input.register(cmd)
	c.report.register(cmd)
	c.baseline.register(cmd.Flags())
	cmd.Flags().BoolVar(&c.changed, "changed", false, "take the positional paths as the files of a commit, and judge only what they affect")
	cmd.Flags().StringSliceVar(&c.payloads, "json", nil, "judge the JSON payload in `FILE` by the policies in JSON mode")
	return cmd
}

func (c *applyCommand) run(cmd *cobra.Command, args []string) error {
	var changed []string
	if c.changed {
		if changed, args = args, nil; len(c.input.resources) == 0 {
			c.input.resources = []string{"."}
		}
	}
	if err := errors.Join(c.input.takeArgs(args), c.report.prepare(), c.baseline.prepare()); err != nil {
		return err
	}
	progress := startProgress(cmd.ErrOrStderr())
	defer progress.stop()
	in, err := c.input.load(loader.New(c.input.loaderOptions(cmd)))
	if err != nil {
		return err
	}
	var payloads []*kube.Object
	for _, file := range c.payloads {
		payloads = append(payloads, fixture.ReadPayloads(file, &in.problems)...)
	}
	in.requireWork(len(in.manifests) + len(payloads))
	in.options.Admission.Timed = c.report.timed(&c.input.runFlags)

	cluster := in.start()
	partial := c.changed && in.narrow(cluster, changed, &c.input, append(c.payloads, c.baseline.file, configOf(cmd))...)
	progress.judging(len(in.manifests))
	cluster.Apply(in.handOver())
	for _, payload := range payloads {
		cluster.PreviewJSON(payload)
	}
	record := cluster.Record()
	if !partial {
		record.WarnOfIdlePolicies(func(meta *rule.Meta) bool { return meta.Phase != rule.Cleanup })
	}
	c.baseline.apply(in, record, partial)
	progress.stop()
	return c.report.conclude(cmd, in, record)
}
