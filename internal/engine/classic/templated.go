package classic

import (
	"fmt"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/vars"
)

// templated is a part of a rule whose strings may hold variables.
type templated[Spec any] struct {
	written *Spec
	tree    vars.Tree
	at      diag.Pos
}

func compileTemplated[Spec any](part *syntax.Templated[Spec], problems *diag.List) templated[Spec] {
	t := templated[Spec]{written: &part.Written, tree: vars.CompileTree(part.Tree, part.At, problems), at: part.At}
	problems.Join(part.Faults)
	return t
}

func (t *templated[Spec]) resolve(scope *vars.Scope) (*Spec, error) {
	if _, constant := t.tree.Constant(); constant {
		return t.written, nil
	}
	tree, err := t.tree.Resolve(scope)
	if err != nil {
		return nil, fmt.Errorf("failed to substitute variables: %w", err)
	}
	var spec Spec
	return &spec, decode.Strict(tree, &spec, t.at).Err()
}
