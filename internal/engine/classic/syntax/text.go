package syntax

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

// Text is a string of a rule. Kyverno looks for variables in each of them, whatever field it fills.
type Text struct {
	Value string
	Place value.Path // from the rule
	IsKey bool       // it is the last key of Place, not what stands there
}

// Texts returns the strings and the map keys of the rule, in the order of the keys.
func (r *Rule) Texts() []Text { return appendTexts(nil, r.Resolved, nil) }

func appendTexts(texts []Text, node any, place value.Path) []Text {
	switch node := node.(type) {
	case string:
		texts = append(texts, Text{Value: node, Place: place})
	case []any:
		for i, item := range node {
			texts = appendTexts(texts, item, place.Index(i))
		}
	case map[string]any:
		for _, key := range value.Keys(node) {
			below := place.Field(key)
			texts = appendTexts(append(texts, Text{Value: key, Place: below, IsKey: true}), node[key], below)
		}
	}
	return texts
}

// Within reports whether the text stands anywhere below a field of one of the names.
func (t Text) Within(names ...string) bool {
	return slices.ContainsFunc(t.Place, func(step string) bool { return slices.Contains(names, step) })
}

// IsMessage reports whether the text is only for people, so that no verdict depends on its variables.
func (t Text) IsMessage() bool { return t.Place[len(t.Place)-1] == "message" }

// LoopAround returns the innermost loop that holds a position, and whether there is one.
func (r *Rule) LoopAround(at diag.Pos) (*Loop, bool) {
	for _, loop := range slices.Backward(r.Loops()) {
		if head := loop.At.Path; len(head) <= len(at.Path) && slices.Equal(head, at.Path[:len(head)]) {
			return loop, true
		}
	}
	return nil, false
}
