package celpolicy

import (
	"fmt"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/engine/rule"
)

type inlineSpec struct {
	At               diag.Pos
	Expressions      []validationSpec  `json:"expressions"`
	Variables        []namedExpression `json:"variables"`
	AuditAnnotations []annotationSpec  `json:"auditAnnotations"`
	ParamKind        *paramKindSpec    `json:"paramKind"`
	ParamRef         *paramRefSpec     `json:"paramRef"`
	Generate         bool              `json:"generate"`
}

// Inline is the validate.cel of a classic rule, with its celPreconditions. It is safe for concurrent use.
type Inline struct {
	scope       *celenv.Scope
	params      *params
	conditions  conditions
	validations validations
}

// CompileInline compiles the CEL of the classic rule at the given position. With errors the Inline is nil.
func CompileInline(cel map[string]any, preconditions []any, at diag.Pos, _ rule.Options) (*Inline, diag.List) {
	var spec inlineSpec
	var conditions []namedExpression
	problems := decode.Strict(cel, &spec, at.Field("validate", "cel"))
	problems.Join(decode.Strict(preconditions, &conditions, at.Field("celPreconditions")))
	spec.ParamRef.check(&problems)
	switch {
	case (spec.ParamKind == nil) != (spec.ParamRef == nil):
		problems.Errorf(spec.At, diag.CodePolicy, "paramKind and paramRef must be given together")
	case spec.ParamRef != nil && spec.ParamRef.NotFound == "":
		problems.Errorf(spec.ParamRef.At, diag.CodePolicy, `paramRef needs the field "parameterNotFoundAction"`)
	}

	b := newBuilder(0, &problems)
	b.declare(spec.Variables)
	b.annotations(spec.AuditAnnotations) // they go to the audit log, which changes no result
	inline := &Inline{
		b.scope, newParams(spec.ParamKind, spec.ParamRef, &problems), b.conditions(conditions), b.validations(spec.Expressions),
	}
	if problems.HasErrors() {
		return nil, problems
	}
	return inline, problems
}

// Eval judges a request. Message is the rule's own, which serves an expression that has none.
func (i *Inline) Eval(env *rule.Env, ruleName, message string) rule.Result {
	found, err := i.params.find(env)
	if err != nil {
		return rule.Errored(fmt.Errorf("error in parameterized resource: %w", err))
	}
	for _, param := range found {
		run := i.scope.Bind(env, nil)
		run.Params = param
		holds, err := i.conditions.hold(run)
		switch {
		case err != nil:
			return asFailure(rule.Errored(err))
		case !holds:
			return rule.Skipped(rule.CausePrecondition, "cel preconditions not met")
		}
		if result := i.validations.judgeAsKubernetes(run, message); result.Violates() {
			return asFailure(result)
		}
	}
	return rule.Passed("Validation rule '" + ruleName + "' passed.")
}

// asFailure turns a runtime error into a Fail, as a classic rule does, unless kpol itself fell short.
func asFailure(result rule.Result) rule.Result {
	if result.Cause != rule.CauseUnavailable {
		result.Status = rule.Fail
	}
	return result
}
