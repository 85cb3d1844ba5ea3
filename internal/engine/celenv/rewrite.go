package celenv

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
)

// Names that only rewriting can produce, since the grammar has no @.
const (
	podName      = "@object"
	oldPodName   = "@oldObject"
	runName      = "@run"
	optionalName = "@optional"
	meterName    = "@meter"
)

func visit(e ast.Expr, f func(ast.Expr)) { ast.PreOrderVisit(e, ast.NewExprVisitor(f)) }

func isObjectName(name string) bool { return name == "object" || name == "oldObject" }

// redirectPodReads makes object.spec and object.metadata, but for its namespace,
// read from a name that a Run can point at a pod template. So one program serves a Pod
// and its controllers. It returns the number of places changed.
func redirectPodReads(tree *ast.AST) int {
	var objects []ast.Expr
	var namespace ast.Expr // the operand of the latest .namespace
	shadowed := false
	visit(tree.Expr(), func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loop := e.AsComprehension()
			shadowed = shadowed || isObjectName(loop.IterVar()) || isObjectName(loop.IterVar2()) || isObjectName(loop.AccuVar())
		case ast.SelectKind:
			field, operand := e.AsSelect().FieldName(), e.AsSelect().Operand()
			if field == "namespace" {
				namespace = operand
			}
			if isObjectName(operand.AsIdent()) && (field == "spec" || field == "metadata" && e != namespace) {
				objects = append(objects, operand)
			}
		default:
		}
	})
	if shadowed {
		return 0
	}
	for _, object := range objects {
		object.SetKindCase(ast.NewExprFactory().NewIdent(object.ID(), "@"+object.AsIdent()))
	}
	return len(objects)
}

// tolerateOrValue lets orValue take a dynamic value that is no optional, as Kyverno does.
func tolerateOrValue(tree *ast.AST) {
	factory, nextID := ast.NewExprFactory(), int64(0)
	visit(tree.Expr(), func(e ast.Expr) {
		call := e.AsCall()
		if call.FunctionName() != "orValue" || tree.GetType(call.Target().ID()).TypeName() == types.OptionalType.TypeName() {
			return
		}
		nextID = max(nextID+1, ast.MaxID(tree)+1)
		e.SetKindCase(factory.NewMemberCall(e.ID(), "orValue", factory.NewCall(nextID, optionalName, call.Target()), call.Args()...))
	})
}

func optionalFunction() cel.EnvOption {
	return cel.Function(optionalName, cel.Overload(optionalName, []*cel.Type{cel.DynType}, cel.DynType,
		cel.UnaryBinding(func(v ref.Val) ref.Val {
			if _, ok := v.(*types.Optional); ok {
				return v
			}
			return types.OptionalOf(v)
		})))
}
