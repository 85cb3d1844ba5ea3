package celpolicy

import (
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// gate is what stands between a matching request and the body of one of Kyverno's kinds.
type gate struct {
	scope      *celenv.Scope
	exceptions exceptions
	conditions conditions
}

// stop returns the result of a request that does not reach the body, and whether there is such a stop.
func (g *gate) stop(run *celenv.Run, meta *rule.Meta) (rule.Result, bool) {
	if result := g.exceptions.excuse(run, meta); result.Status != rule.None {
		return result, true
	}
	holds, err := g.conditions.hold(run)
	switch {
	case holds:
		return rule.Result{}, false
	case err == nil:
		return rule.Skipped(rule.CausePrecondition, "skip"), true
	}
	return matchError(err, meta.Policy), true
}

// matchError is the result of a match condition that cannot be evaluated.
// Under failurePolicy: Ignore the request goes unjudged, unless kpol itself is what fell short.
func matchError(err error, policy *rule.Policy) rule.Result {
	result := rule.Errored(err)
	if result.Cause == rule.CauseUnavailable {
		return result
	}
	if policy.FailOpen {
		return rule.Result{}
	}
	result.Cause, result.Denies = rule.CauseMatchError, true
	return result
}
