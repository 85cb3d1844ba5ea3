package celenv

import (
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/kpol-dev/kpol/internal/value"
)

// reads lists the plain field chains of an expression. Each starts with its identifier.
type reads struct {
	chains []value.Path
	item   value.Path // what the deciding loop reads of its item
}

func readsOf(tree *ast.AST) *reads {
	r := &reads{}
	inner := map[int64]bool{}
	visit(tree.Expr(), func(e ast.Expr) {
		if path := chain(e); path != nil && !inner[e.ID()] {
			r.chains = append(r.chains, path)
			visit(e, func(part ast.Expr) { inner[part.ID()] = true })
		}
	})
	if loop, ok := decidingLoop(tree.Expr()); ok {
		var fields []value.Path
		for _, path := range r.chains {
			if path[0] == loop.IterVar() {
				fields = append(fields, path[1:])
			}
		}
		r.item = focus(fields)
	}
	return r
}

// chain returns the path that e spells with fields and constant indexes, or nil.
func chain(e ast.Expr) value.Path {
	var operand ast.Expr
	var step string
	switch call := e.AsCall(); {
	case e.Kind() == ast.IdentKind:
		return value.Path{e.AsIdent()}
	case e.Kind() == ast.SelectKind:
		operand, step = e.AsSelect().Operand(), e.AsSelect().FieldName()
	case slices.Contains([]string{operators.OptSelect, operators.Index, operators.OptIndex}, call.FunctionName()) &&
		call.Args()[1].Kind() == ast.LiteralKind:
		key, _ := call.Args()[1].AsLiteral().ConvertToType(types.StringType).(types.String)
		operand, step = call.Args()[0], string(key)
	default:
		return nil
	}
	if parent := chain(operand); parent != nil {
		return parent.Field(step)
	}
	return nil
}

// decidingLoop finds the loop that stops at the item for which e is false:
// list.all(...) or !list.exists(...), alone or after guards joined with ||.
func decidingLoop(e ast.Expr) (ast.ComprehensionExpr, bool) {
	for e.AsCall().FunctionName() == operators.LogicalOr {
		e = e.AsCall().Args()[1]
	}
	step := operators.LogicalAnd
	if e.AsCall().FunctionName() == operators.LogicalNot {
		e, step = e.AsCall().Args()[0], operators.LogicalOr
	}
	loop := e.AsComprehension()
	return loop, e.Kind() == ast.ComprehensionKind && loop.LoopStep().AsCall().FunctionName() == step
}

// focus returns the one field that paths lead to, or else their common parent.
// A path that only leads towards another, as in has(a) && a.b, does not count.
func focus(paths []value.Path) value.Path {
	var common value.Path
	first := true
	for _, path := range paths {
		leadsOn := func(other value.Path) bool { return len(other) > len(path) && slices.Equal(other[:len(path)], path) }
		if slices.ContainsFunc(paths, leadsOn) {
			continue
		}
		if first {
			common, first = path, false
		}
		n := 0
		for n < min(len(common), len(path)) && common[n] == path[n] {
			n++
		}
		common = common[:n]
	}
	return slices.Clip(common)
}

// Blame returns the field of the object on which e, the condition evaluated last, failed.
// It is nil if the expression reads no plain field.
func (r *Run) Blame(e *Expr) value.Path {
	fields := r.fieldsRead(e, nil, make([]bool, len(r.scope.variables)))
	if item, ok := r.lastItem.(treeMap); ok && r.Object != nil {
		for _, field := range fields {
			if i := slices.IndexFunc(value.ListAt(r.Object.Tree(), field...), item.is); i >= 0 {
				return field.Index(i).Field(e.reads().item...)
			}
		}
	}
	return focus(fields)
}

func (m treeMap) is(node any) bool {
	other, ok := node.(map[string]any)
	return ok && value.Same(other, m)
}

// fieldsRead appends the fields of the object that e reads, itself or through variables.
func (r *Run) fieldsRead(e *Expr, fields []value.Path, seen []bool) []value.Path {
	for _, path := range e.reads().chains {
		switch {
		case path[0] == "object":
			fields = append(fields, path[1:])
		case path[0] == podName:
			fields = append(fields, r.Template.Field(path[1:]...))
		case path[0] == "variables" && len(path) > 1:
			if i := r.scope.find(path[1]); i >= 0 && !seen[i] {
				seen[i] = true
				fields = r.fieldsRead(r.scope.variables[i].expr, fields, seen)
			}
		}
	}
	return fields
}
