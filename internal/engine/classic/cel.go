package classic

import (
	"errors"

	"github.com/kpol-dev/kpol/internal/engine/celpolicy"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
)

// celCheck is the body of a validate.cel rule.
type celCheck struct {
	inline        *celpolicy.Inline
	rule, message string
}

func (b *builder) compileCEL(spec *syntax.Rule) celCheck {
	inline, problems := celpolicy.CompileInline(spec.Validate.CEL, spec.CELPreconditions, spec.At, b.opts)
	b.problems.Join(problems)
	return celCheck{inline, spec.Name, spec.Validate.Message}
}

func (c celCheck) eval(scope *vars.Scope) rule.Result {
	return c.inline.Eval(scope.Env(), c.rule, c.message)
}

// webhookFilter holds the match conditions that the API server tests before it calls Kyverno.
type webhookFilter struct {
	conditions *celpolicy.Inline // nil if there are none
	failOpen   bool
}

func (b *builder) compileWebhookFilter() webhookFilter {
	webhook := b.spec.Webhook
	if len(webhook.MatchConditions) == 0 || b.opts.Conventions.NoWebhookConditions {
		return webhookFilter{}
	}
	always := map[string]any{"expressions": []any{map[string]any{"expression": "true"}}}
	conditions, problems := celpolicy.CompileInline(always, webhook.MatchConditions, webhook.At, b.opts)
	b.problems.Join(problems)
	return webhookFilter{conditions, b.policy.FailOpen}
}

func (f webhookFilter) test(env *rule.Env) rule.Result {
	if f.conditions == nil || env.Background {
		return rule.Passed("")
	}
	return f.conditions.Eval(env, "", "")
}

// lets reports whether the request reaches the policy, or else makes it fail.
func (f webhookFilter) lets(env *rule.Env) bool {
	result := f.test(env)
	return result.Status == rule.Pass || result.Violates() && !f.failOpen
}

func (f webhookFilter) failure(env *rule.Env) error {
	if result := f.test(env); result.Violates() {
		return errors.New(result.Message)
	}
	return nil
}
