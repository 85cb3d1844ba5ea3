package syntax

import (
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
)

// Templated is a part of a rule that is decoded again for each request, once its variables are substituted.
type Templated[Spec any] struct {
	At      diag.Pos
	Tree    map[string]any
	Written Spec
	// Faults is what has the wrong shape. It is left to the compiler, as it need not hide the rule's other problems.
	Faults diag.List
}

func parseTemplated[Spec any](tree map[string]any, at diag.Pos) Templated[Spec] {
	t := Templated[Spec]{At: at, Tree: tree}
	t.Faults = decode.Strict(tree, &t.Written, at)
	return t
}
