package jp

import (
	"slices"
	"strings"

	jmespath "github.com/kyverno/go-jmespath"

	"github.com/kpol-dev/kpol/internal/value"
)

// Path returns the chain of fields and indexes, if the expression is nothing else.
func (e *Expr) Path() (value.Path, bool) { return slices.Clip(e.path), e.plain }

// Paths returns every plain chain that the expression reads from the root, in written order.
func (e *Expr) Paths() []value.Path { return rootChains(e.ast, nil) }

// chain returns the plain path that ast starts with, and whether that is all of it.
func chain(ast jmespath.ASTNode) (path value.Path, whole bool) {
	switch ast.NodeType {
	case jmespath.ASTField:
		if key := ast.Value.(string); !strings.HasPrefix(key, bindingMark) {
			return value.Path{key}, true
		}
	case jmespath.ASTIndex:
		if i := ast.Value.(int); i >= 0 {
			return path.Index(i), true
		}
	case jmespath.ASTIdentity, jmespath.ASTCurrentNode:
		return nil, true
	case jmespath.ASTSubexpression, jmespath.ASTIndexExpression:
		if path, whole = chain(ast.Children[0]); whole {
			rest, whole := chain(ast.Children[1])
			return path.Field(rest...), whole
		}
	default:
	}
	return path, false
}

func rootChains(ast jmespath.ASTNode, found []value.Path) []value.Path {
	if path, _ := chain(ast); len(path) > 0 {
		return append(found, path)
	}
	children := ast.Children
	switch ast.NodeType {
	case jmespath.ASTExpRef:
		return found
	case jmespath.ASTSubexpression, jmespath.ASTIndexExpression, jmespath.ASTPipe,
		jmespath.ASTProjection, jmespath.ASTFilterProjection, jmespath.ASTValueProjection:
		children = children[:1] // the others read the first one's result
	default:
	}
	for _, child := range children {
		found = rootChains(child, found)
	}
	return found
}
