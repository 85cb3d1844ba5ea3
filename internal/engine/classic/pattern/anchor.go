package pattern

import "strings"

// Anchor is the mark on a map key that makes it a test instead of a plain field.
type Anchor uint8

// The anchors.
const (
	Plain       Anchor = iota
	Conditional        // (key)
	Global             // <(key)
	Equality           // =(key)
	Existence          // ^(key)
	Negation           // X(key)
	AddIfAbsent        // +(key)
)

func (a Anchor) String() string {
	return [...]string{"plain", "conditional", "global", "equality", "existence", "negation", "add-if-absent"}[a]
}

// ParseKey splits a map key into its anchor and its field name.
func ParseKey(key string) (Anchor, string) {
	mark, rest, opened := strings.Cut(strings.TrimSpace(key), "(")
	name, closed := strings.CutSuffix(rest, ")")
	if !opened || !closed || name == "" {
		return Plain, key
	}
	for i, known := range [...]string{"", "<", "=", "^", "X", "+"} {
		if mark == known {
			return Anchor(i + 1), name
		}
	}
	return Plain, key
}

// HoldsAnchor reports whether any map key in tree has an anchor that counts.
func HoldsAnchor(tree any, counts func(Anchor) bool) bool {
	switch node := tree.(type) {
	case map[string]any:
		for key, child := range node {
			if anchor, _ := ParseKey(key); anchor != Plain && counts(anchor) || HoldsAnchor(child, counts) {
				return true
			}
		}
	case []any:
		for _, child := range node {
			if HoldsAnchor(child, counts) {
				return true
			}
		}
	}
	return false
}

// IsCondition reports whether the anchor only decides whether a pattern or a patch applies.
func (a Anchor) IsCondition() bool { return a == Conditional || a == Global }

// IsGlobal reports whether the anchor decides that for the whole of it.
func (a Anchor) IsGlobal() bool { return a == Global }

// runsFirst reports whether keys with the anchor are tested before a map's other keys.
func (a Anchor) runsFirst() bool {
	return a == Conditional || a == Equality || a == Existence || a == Negation
}
