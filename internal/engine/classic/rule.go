package classic

import (
	"fmt"
	"maps"

	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/kube"
)

// classicRule is a rule of a ClusterPolicy or Policy, of any phase.
type classicRule struct {
	meta           rule.Meta
	match, exclude match.Block
	webhook        webhookFilter
	logic          func() *ruleLogic
}

// ruleLogic is what runs once a rule matches.
type ruleLogic struct {
	gate       gate
	extractors vars.Extractors
	exceptions []*exception
	body       body
	properties map[string]vars.Text
	// denies tells whether a Fail or an Error refuses the request.
	denies func(*rule.Env, rule.Status) bool
	// excusesOld lets an update through if the old object broke the rule too.
	excusesOld bool
}

// body is what a rule does: a check, a mutation or a generation.
type body interface {
	eval(scope *vars.Scope) rule.Result
}

// excusable is a body that exceptions can excuse in part.
type excusable interface {
	evalExcused(scope *vars.Scope, exceptions []*exception) rule.Result
}

// brokenBody stands for an autogen variant that did not compile.
type brokenBody struct{ err error }

func (b brokenBody) eval(*vars.Scope) rule.Result { return rule.Errored(b.err) }

func (r *classicRule) Meta() *rule.Meta { return &r.meta }

func (r *classicRule) Prepare() { r.logic() }

func (r *classicRule) Selects(kind kube.Kind, subresource string) bool {
	return r.match.Selects(kind, subresource)
}

func (r *classicRule) Matches(env *rule.Env) bool {
	return !env.JSON && inPolicyNamespace(r.meta.Policy, env) && r.match.Takes(env) && !r.exclude.Takes(env) && r.webhook.lets(env)
}

func inPolicyNamespace(policy *rule.Policy, env *rule.Env) bool {
	if policy.Namespace == "" || policy.Namespace == env.Subject().Namespace {
		return true
	}
	if env.Trace != nil {
		env.Trace.Note(rule.StepMatch, "not met", "the policy covers only namespace %s", policy.Namespace)
	}
	return false
}

func (r *classicRule) Eval(env *rule.Env) rule.Result {
	logic := r.logic()
	result := r.judge(env, logic, logic.body)
	if !result.Violates() {
		return result
	}
	result.Denies = result.Denies || logic.denies(env, result.Status)
	if result.Status == rule.Fail && result.Denies && logic.excusesOld && env.Operation == rule.Update && r.failedBefore(env, logic) {
		skip := rule.Skipped(rule.CausePreexisting, "skipping modified resource as validation results have not changed")
		skip.Detail = result.Detail
		return skip
	}
	return result
}

// failedBefore judges the old object as if it were being created.
func (r *classicRule) failedBefore(env *rule.Env, logic *ruleLogic) bool {
	request := env.Request
	request.Operation, request.Object, request.Old = rule.Create, env.Old, nil
	old := env.WithRequest(request)
	old.Trace = nil
	return r.Matches(old) && r.judge(old, logic, logic.body).Status == rule.Fail
}

type triggered struct{}

func (triggered) eval(*vars.Scope) rule.Result { return rule.Passed("") }

func (r *classicRule) Triggers(env *rule.Env) rule.Result {
	return r.judge(env, r.logic(), triggered{})
}

// judge takes a request through context, preconditions, exceptions and the body.
func (r *classicRule) judge(env *rule.Env, logic *ruleLogic, body body) rule.Result {
	if err := r.webhook.failure(env); err != nil {
		result := rule.Errored(err)
		result.Cause = rule.CauseMatchError
		return result
	}
	scope := vars.NewScope(env, &r.meta)
	if logic.extractors != nil {
		images, err := logic.extractors.Images(scope)
		if err != nil {
			return rule.Errored(err)
		}
		scope = scope.Bind("images", vars.ImagesTree(images))
	}
	scope, verdict, err := logic.gate.open(scope)
	if err != nil {
		return rule.Errored(fmt.Errorf("failed to evaluate preconditions: %w", err))
	}
	if !verdict.Holds {
		return rule.Skipped(rule.CausePrecondition, joinMessages("preconditions not met", verdict.Message(scope)))
	}
	if excusing := applicable(logic.exceptions, scope); len(excusing) > 0 {
		if partial, ok := body.(excusable); ok {
			return partial.evalExcused(scope, excusing)
		}
		return excepted(excusing)
	}
	return logic.withProperties(body.eval(scope), scope)
}

func (b *builder) compileProperties(spec *syntax.Rule) map[string]vars.Text {
	properties := map[string]vars.Text{}
	for name, text := range spec.ReportProperties {
		properties[name] = vars.CompileText(text, spec.At.Field("reportProperties", name), b.problems)
	}
	return properties
}

func (l *ruleLogic) withProperties(result rule.Result, scope *vars.Scope) rule.Result {
	if len(l.properties) == 0 {
		return result
	}
	detail := result.Details()
	properties := make(map[string]string, len(l.properties))
	for name, text := range l.properties {
		properties[name] = text.Message(scope)
	}
	maps.Copy(properties, detail.Properties)
	detail.Properties = properties
	return result.With(detail)
}

func joinMessages(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}
