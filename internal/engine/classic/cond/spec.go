package cond

import (
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
)

// Spec is a set of conditions as written.
type Spec struct {
	At  diag.Pos
	Any []ConditionSpec `json:"any"`
	All []ConditionSpec `json:"all"`
	// PlainList says that All was written in the older way, without a map around it.
	PlainList bool

	faults diag.List
}

// ConditionSpec is one comparison. Its key and its value may hold variables.
type ConditionSpec struct {
	At       diag.Pos
	Key      any    `json:"key"`
	Operator string `json:"operator" required:"true"`
	Value    any    `json:"value"`
	Message  string `json:"message"`
}

// Parse reads a map with any and all, or a plain list. Compile reports what has the wrong
// shape, since a misplaced field in a condition need not hide the rule's other problems.
func Parse(tree any, at diag.Pos) Spec {
	spec := Spec{At: at}
	if _, spec.PlainList = tree.([]any); spec.PlainList {
		spec.faults = decode.Strict(tree, &spec.All, at)
	} else {
		spec.faults = decode.Strict(tree, &spec, at)
	}
	return spec
}
