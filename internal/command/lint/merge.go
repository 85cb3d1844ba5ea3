package lint

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/value"
)

const useLoop = `use foreach, with (name): "{{ element.name }}" in the item`

func isAddition(a pattern.Anchor) bool { return a == pattern.AddIfAbsent }

// checkMerge warns of the quirks of patchStrategicMerge.
func (l *linter) checkMerge(tree any, at diag.Pos, inLoop bool) {
	l.checkItems(value.ListAt(tree), at, inLoop)
	entries := value.MapAt(tree)
	for _, key := range value.Keys(entries) {
		child, place := entries[key], at.Field(key)
		inner, isMap := child.(map[string]any)
		switch anchor, name := pattern.ParseKey(key); {
		case anchor.IsCondition():
			if isMap && writesPattern(inner) {
				l.warn(place, codeMergeCondition, "the map under %s is also merged into the object, wildcards and all", key).
					fix("put the anchor on the innermost keys, or test in preconditions")
			}
		case anchor != pattern.Plain && anchor != pattern.AddIfAbsent:
			l.warn(place, codeIdleAnchor, "%s has no effect in a mutation", key).
				fix("write (%s) to test the field, +(%[1]s) to add it if it is missing, or %[1]s: null to remove it", name)
		case isMap && len(inner) == 0:
			l.warn(place, codeMergeEmpty, "the empty map %s is dropped from the patch", name).fix("give it a field, or add it with patchesJson6902")
		default:
			l.checkMerge(child, place, inLoop)
		}
	}
}

// writesPattern reports whether merging a condition's map would write a wildcard or an operator.
func writesPattern(tree map[string]any) bool {
	return slices.ContainsFunc(value.Keys(tree), func(key string) bool {
		anchor, _ := pattern.ParseKey(key)
		text := value.StringAt(tree, key)
		isPattern := !strings.Contains(text, "{{") && (strings.ContainsAny(text, "*?|") || strings.IndexAny(text, "!<>") == 0)
		return anchor == pattern.Plain && isPattern || !isAddition(anchor) && writesPattern(value.MapAt(tree, key))
	})
}

func (l *linter) checkItems(items []any, at diag.Pos, inLoop bool) {
	anchored := 0
	for i, item := range items {
		place := at.Index(i)
		if pattern.HoldsAnchor(item, pattern.Anchor.IsGlobal) {
			continue // it is a test, and patches nothing
		}
		l.checkMerge(item, place, inLoop)
		if !pattern.HoldsAnchor(item, func(a pattern.Anchor) bool { return a.IsCondition() || isAddition(a) }) {
			continue
		}
		if anchored++; anchored == 2 {
			l.warn(place, codeMergeItems, "a second anchored item in one list garbles the patch on a cluster").fix("give each item a rule of its own")
		}
		if inLoop {
			continue
		}
		if name := value.StringAt(item, "name"); name != "" {
			l.warn(place.Field("name"), codeMergeName, "beside an anchor, a plain name selects nothing: the item is for every element").
				fix("write (name): %s", value.JSON(name))
		}
		if key := sharedAddition(value.MapAt(item)); key != nil {
			l.warn(place.Field(key...), codeMergeAddition, "the first element of the list decides %s for all that follow", last(key)).
				fix("%s and a precondition that the field is missing", useLoop)
		}
	}
}

// sharedAddition returns the first +(key) of a list item that more than one element can reach, or nil.
func sharedAddition(item map[string]any) (found value.Path) {
	name := value.StringAt(item, "(name)")
	single := name != "" && !strings.ContainsAny(name, "*?|!")
	value.Walk(item, func(place value.Path, _ any) {
		// The item's own additions are settled before its conditions are tested.
		if found == nil && (len(place) == 1 || len(place) > 1 && !single) {
			if anchor, _ := pattern.ParseKey(last(place)); isAddition(anchor) {
				found = place
			}
		}
	})
	return found
}
