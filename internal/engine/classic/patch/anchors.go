// Package patch applies the two kinds of classic mutation: a strategic merge
// with anchors, and a JSON patch. Neither writes to its input.
package patch

import (
	"errors"
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Strategic merges patch, whose variables have been substituted, into tree.
// It returns tree itself if an anchor stops the patch.
func Strategic(tree, patch map[string]any, schema kube.Schema) (map[string]any, error) {
	plain, err := resolveMap(value.MapAt(value.Clone(patch)), tree)
	if err != nil {
		return tree, nil //nolint:nilerr // an unmet anchor is no error
	}
	return mergeMap(tree, plain, schema, nil)
}

// An unmet conditional anchor stops the nearest list item; an unmet global one, the whole patch.
var (
	errConditional = errors.New("conditional anchor not met")
	errGlobal      = errors.New("global anchor not met")
)

func isAnchor(a pattern.Anchor) bool { return a.IsCondition() || a == pattern.AddIfAbsent }

// resolve judges the anchors of patch against the node that it is for, and returns
// a plain patch. keep is false if nothing is left: Kyverno drops empty maps too.
func resolve(patch, node any) (plain any, keep bool, err error) {
	switch patch := patch.(type) {
	case map[string]any:
		entries, _ := node.(map[string]any)
		plain, err := resolveMap(patch, entries)
		return plain, len(plain) > 0, err
	case []any:
		items, _ := node.([]any)
		plain, err := resolveList(patch, items)
		return plain, len(plain) > 0 || len(patch) == 0, err
	}
	return patch, true, nil
}

func resolveMap(patch, node map[string]any) (map[string]any, error) {
	settleAdditions(patch, node)
	keys := value.Keys(patch)
	if err := checkConditions(keys, patch, node); err != nil {
		return nil, err
	}
	plain := make(map[string]any, len(patch))
	for _, key := range keys {
		anchor, name := pattern.ParseKey(key)
		if _, isMap := patch[key].(map[string]any); !anchor.IsCondition() {
			name = key
		} else if !isMap {
			continue // but a condition's map is merged like any other, wildcards and all
		}
		child, keep, err := resolve(patch[key], node[name])
		if err != nil {
			return nil, err
		}
		if keep {
			plain[name] = child
		}
		if items, isList := patch[key].([]any); isList {
			// Like an addition, what a nested list expanded to stays for the elements that follow.
			patch[key] = append(slices.DeleteFunc(items, func(item any) bool { return !pattern.HoldsAnchor(item, isAnchor) }),
				value.ListAt(value.Clone(child))...)
		}
	}
	return plain, nil
}

// settleAdditions drops each +(key) that node has and makes the others plain, and
// reports whether there were any. It edits the patch, as Kyverno does: in a list,
// the first element to reach a +(key) decides it for all that follow.
func settleAdditions(patch, node map[string]any) (found bool) {
	for _, key := range value.Keys(patch) {
		if anchor, name := pattern.ParseKey(key); anchor == pattern.AddIfAbsent {
			if _, present := node[name]; !present {
				patch[name] = patch[key]
			}
			delete(patch, key)
			found = true
		}
	}
	return found
}

func checkConditions(keys []string, patch, node map[string]any) error {
	var unmet error
	for _, key := range keys {
		anchor, name := pattern.ParseKey(key)
		if !anchor.IsCondition() {
			continue
		}
		current, present := node[name]
		if present && (settleAdditions(value.MapAt(patch[key]), value.MapAt(current)) || pattern.Fits(patch[key], current)) {
			continue
		}
		if anchor == pattern.Global {
			return errGlobal
		}
		unmet = errConditional
	}
	return unmet
}

// resolveList keeps the plain items, and adds what the anchored ones expand to.
func resolveList(patch, elements []any) ([]any, error) {
	plain := make([]any, 0, len(patch))
	var expanded []any
	for _, item := range patch {
		if entries, ok := item.(map[string]any); ok && pattern.HoldsAnchor(item, isAnchor) {
			copies, err := expand(entries, elements)
			if err != nil {
				return nil, err
			}
			expanded = append(expanded, copies...)
		} else if resolved, keep, _ := resolve(item, nil); keep {
			plain = append(plain, resolved)
		}
	}
	return append(plain, expanded...), nil
}

// expand copies an anchored item for each element that meets its conditions, tied to it by name.
// A plain name in the item selects nothing: it is overwritten.
func expand(item map[string]any, elements []any) ([]any, error) {
	var copies []any
	met := false
	for _, element := range elements {
		entries, _ := element.(map[string]any)
		plain, err := resolveMap(item, entries)
		if err != nil {
			continue
		}
		met = true
		if name := entries["name"]; name != nil && len(plain) > 0 {
			plain["name"] = name
			copies = append(copies, plain)
		}
	}
	switch {
	case pattern.HoldsAnchor(item, pattern.Anchor.IsGlobal) && !met:
		return nil, errGlobal
	case pattern.HoldsAnchor(item, pattern.Anchor.IsGlobal):
		return nil, nil
	}
	return copies, nil
}
