package lint

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/value"
)

const useLoop = `use foreach, with (name): "{{ element.name }}" in the item`

// checkMerge warns of the quirks of patchStrategicMerge.
func (l *linter) checkMerge(spec pattern.Spec, inLoop bool) {
	l.checkItems(spec.Items, inLoop)
	for _, field := range spec.Fields {
		switch anchor, name := field.Anchor, field.Name; {
		case anchor.IsCondition():
			if writesPattern(field) {
				l.warn(field.At, codeMergeCondition, "the map under %s is also merged into the object, wildcards and all", field.Key).
					fix("put the anchor on the innermost keys, or test in preconditions")
			}
		case anchor != pattern.Plain && anchor != pattern.AddIfAbsent:
			l.warn(field.At, codeIdleAnchor, "%s has no effect in a mutation", field.Key).
				fix("write (%s) to test the field, +(%[1]s) to add it if it is missing, or %[1]s: null to remove it", name)
		case field.IsMap() && len(field.Fields) == 0:
			l.warn(field.At, codeMergeEmpty, "the empty map %s is dropped from the patch", name).fix("give it a field, or add it with patchesJson6902")
		default:
			l.checkMerge(field, inLoop)
		}
	}
}

// writesPattern reports whether merging a condition's map would write a wildcard or an operator.
func writesPattern(spec pattern.Spec) bool {
	return slices.ContainsFunc(spec.Fields, func(field pattern.Spec) bool {
		text, _ := field.Value.(string)
		isPattern := !strings.Contains(text, "{{") && (strings.ContainsAny(text, "*?|") || strings.IndexAny(text, "!<>") == 0)
		return field.Anchor == pattern.Plain && isPattern || field.Anchor != pattern.AddIfAbsent && writesPattern(field)
	})
}

func (l *linter) checkItems(items []pattern.Spec, inLoop bool) {
	anchored := 0
	for _, item := range items {
		if item.Holds(pattern.Global) {
			continue // it is a test, and patches nothing
		}
		l.checkMerge(item, inLoop)
		if !item.Holds(pattern.Conditional, pattern.AddIfAbsent) {
			continue
		}
		if anchored++; anchored == 2 {
			l.warn(item.At, codeMergeItems, "a second anchored item in one list garbles the patch on a cluster").fix("give each item a rule of its own")
		}
		if inLoop {
			continue
		}
		if name := value.StringAt(item.Value, "name"); name != "" {
			l.warn(item.At.Field("name"), codeMergeName, "beside an anchor, a plain name selects nothing: the item is for every element").
				fix("write (name): %s", value.JSON(name))
		}
		if addition, found := sharedAddition(item); found {
			l.warn(addition.At, codeMergeAddition, "the first element of the list decides %s for all that follow", addition.Key).
				fix("%s and a precondition that the field is missing", useLoop)
		}
	}
}

// sharedAddition returns the first +(key) of a list item that more than one element can reach.
func sharedAddition(item pattern.Spec) (addition pattern.Spec, found bool) {
	name := value.StringAt(item.Value, "(name)")
	single := name != "" && !strings.ContainsAny(name, "*?|!")
	for _, field := range item.Fields {
		// The item's own additions are settled before its conditions are tested.
		if field.Anchor == pattern.AddIfAbsent {
			return field, true
		}
		for node := range field.Below() {
			if !single && node.Anchor == pattern.AddIfAbsent {
				return *node, true
			}
		}
	}
	return pattern.Spec{}, false
}
