package celpolicy

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
)

// builder compiles the expressions of one policy, and collects what is wrong with them.
type builder struct {
	scope    *celenv.Scope
	problems *diag.List
	podReads int // in all expressions so far
}

func newBuilder(dialect celenv.Dialect, problems *diag.List) *builder {
	return &builder{scope: celenv.NewScope(dialect), problems: problems}
}

// expr returns nil for an expression that does not compile.
func (b *builder) expr(src string, want celenv.Result, at diag.Pos) *celenv.Expr {
	expr, err := b.scope.Compile(src, want)
	if err != nil {
		b.problems.Add(at, diag.CodeExpression, err)
		return nil
	}
	b.podReads += expr.PodReads()
	return expr
}

// declare makes variables visible to what is compiled after them.
func (b *builder) declare(variables []namedExpression) {
	b.checkUnique(variables, "variable")
	for _, v := range variables {
		expr, err := b.scope.Declare(v.Name, v.Expression)
		b.problems.Add(v.At.Field("expression"), diag.CodeExpression, err)
		b.podReads += expr.PodReads()
	}
}

func (b *builder) checkUnique(list []namedExpression, noun string) {
	seen := map[string]bool{}
	for _, item := range list {
		if seen[item.Name] {
			b.problems.Errorf(item.At.Field("name"), diag.CodePolicy, "there is already a %s named %q", noun, item.Name)
		}
		seen[item.Name] = true
	}
}

func (b *builder) conditions(specs []namedExpression) conditions {
	list := make(conditions, len(specs))
	for i, spec := range specs {
		list[i] = b.expr(spec.Expression, celenv.Bool, spec.At.Field("expression"))
	}
	return list
}

// checkConditionNames refuses what the API server refuses in the match conditions of its own policies.
func (b *builder) checkConditionNames(specs []namedExpression) {
	b.checkUnique(specs, "match condition")
	for _, spec := range specs {
		if faults := validation.IsQualifiedName(spec.Name); faults != nil {
			b.problems.Errorf(spec.At.Field("name"), diag.CodeValue, "%s", strings.Join(faults, "; "))
		}
	}
}

func (b *builder) validations(specs []validationSpec) validations {
	list := make(validations, len(specs))
	for i, spec := range specs {
		list[i] = check{b.expr(spec.Expression, celenv.Bool, spec.At.Field("expression")), spec.Message, nil}
		if spec.MessageExpression != "" {
			list[i].messageExpr = b.expr(spec.MessageExpression, celenv.String, spec.At.Field("messageExpression"))
		}
	}
	return list
}

func (b *builder) annotations(specs []annotationSpec) annotations {
	list := make(annotations, len(specs))
	for i, spec := range specs {
		list[i] = annotation{spec.Key, b.expr(spec.ValueExpression, celenv.StringOrNull, spec.At.Field("valueExpression"))}
	}
	return list
}
