// Package apply tells what happens when manifests are applied under policies.
package apply

import (
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/outcome/baseline"
)

// Options describe a run.
type Options struct {
	Input     input.Options
	Baseline  baseline.Options
	Tolerance outcome.Tolerance
}

// Run applies each cluster's manifests to it.
func Run(opts Options) (*outcome.Outcome, error) {
	known, err := baseline.Open(opts.Baseline, opts.Input.Namespace)
	if err != nil {
		return nil, err
	}
	if commit := opts.Input.Commit; commit != nil && opts.Baseline.File != "" {
		commit.MayHaveMoved = known.MayHaveMoved()
	}
	in, err := input.Load(opts.Input)
	if err != nil {
		return nil, err
	}
	records := in.Play(applyAll)
	if !in.Partial {
		in.Problems.Join(outcome.IdlePolicies(records, func(meta *rule.Meta) bool { return meta.Phase != rule.Cleanup }))
	}
	scope := baseline.Scope{Partial: in.Partial, Unjudged: in.Unjudged, Whole: opts.Input.Resources}
	if len(opts.Input.Clusters) > 0 {
		scope.Partial, scope.Whole = true, nil
	}
	known.Settle(records, scope, &in.Remarks)
	opts.Tolerance.Soften(records...)
	return outcome.New(in.Remarks, records...), nil
}

func applyAll(in *input.Inputs) (records []*outcome.Record) {
	for _, described := range in.Clusters {
		c := described.Start(&in.Problems)
		c.Apply(described.TakeManifests())
		for _, payload := range described.Payloads {
			c.PreviewJSON(payload)
		}
		records = append(records, c.Record())
	}
	return records
}
