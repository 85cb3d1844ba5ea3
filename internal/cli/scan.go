package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/engine/rule"
)

type scanCommand struct {
	input       inputFlags
	report      reportFlags
	baseline    baselineFlags
	skipFilters bool
}

func newScan() *cobra.Command {
	var c scanCommand
	cmd := &cobra.Command{
		Use:   "scan -p POLICIES -r DUMP [PATH...]",
		Short: "Show what a background scan would report on objects that exist",
		Long: `Scan judges objects as they are, as Kyverno's background scan does: no admission and no
mutation, and only policies that run in the background. It also lists what cleanup
policies and TTL labels would delete at --now.`,
		Example: `  kubectl get pods,deployments -A -o yaml | kpol scan -p policies/ -r -
  kpol scan -p policies/ -r dump/ --report-scope namespace -o yaml`,
		RunE: c.run,
	}
	c.input.register(cmd)
	c.report.register(cmd)
	c.baseline.register(cmd.Flags())
	cmd.Flags().BoolVar(&c.skipFilters, "skip-resource-filters", true, "scan even what the filters of --kyverno-config hide")
	return cmd
}

func (c *scanCommand) run(cmd *cobra.Command, args []string) error {
	if err := errors.Join(c.input.takeArgs(args), c.report.prepare(), c.baseline.prepare()); err != nil {
		return err
	}
	progress := startProgress(cmd.ErrOrStderr())
	defer progress.stop()
	in, err := c.input.loadWork(cmd)
	if err != nil {
		return err
	}
	in.options.Admission.Timed, in.options.Admission.Filters.BindScans = c.report.timed(&c.input.runFlags), !c.skipFilters

	cluster := in.start()
	progress.judging(len(in.manifests))
	cluster.Scan(cluster.Seed(in.handOver()))
	doomed := cluster.Doomed()
	record := cluster.Record()
	record.Changes = doomed
	record.WarnOfIdlePolicies(func(meta *rule.Meta) bool { return meta.Background && meta.Phase == rule.Validate })
	c.baseline.apply(in, record, false)
	progress.stop()
	return c.report.conclude(cmd, in, record)
}
