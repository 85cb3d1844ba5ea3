package patch

import (
	"fmt"
	"slices"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// directive is the key through which a patch says "delete" or "replace" instead of merging.
const directive = "$patch"

func mergeMap(node, patch map[string]any, schema kube.Schema, at value.Path) (map[string]any, error) {
	if patch[directive] == "replace" {
		node = nil
	}
	merged := value.Copy(node)
	for _, key := range value.Keys(patch) {
		if key == directive {
			continue
		}
		if patch[key] == nil || value.StringAt(patch[key], directive) == "delete" {
			delete(merged, key)
			continue
		}
		var err error
		if merged[key], err = merge(merged[key], patch[key], schema.Field(key), at.Field(key)); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func merge(node, patch any, schema kube.Schema, at value.Path) (any, error) {
	if node != nil && shape(node) != shape(patch) {
		return nil, fmt.Errorf("cannot merge a %s into the %s at %s", value.TypeName(patch), value.TypeName(node), at)
	}
	switch patch := patch.(type) {
	case map[string]any:
		entries, _ := node.(map[string]any)
		return mergeMap(entries, patch, schema, at)
	case []any:
		elements, _ := node.([]any)
		return mergeList(elements, patch, schema, at)
	}
	return patch, nil
}

func shape(node any) string {
	switch node.(type) {
	case map[string]any, []any:
		return value.TypeName(node)
	}
	return "scalar"
}

// mergeList puts the patch's items first, in its order, and then the untouched elements.
func mergeList(elements, patch []any, schema kube.Schema, at value.Path) ([]any, error) {
	if i := slices.IndexFunc(patch, isListDirective); i >= 0 {
		if value.StringAt(patch[i], directive) != "merge" {
			elements = nil
		}
		patch = slices.Delete(slices.Clone(patch), i, i+1)
	}
	key := schema.MergeKey()
	if key == "" && !schema.MergesScalars() {
		return patch, nil
	}
	merged, rest := make([]any, 0, len(elements)+len(patch)), slices.Clone(elements)
	for _, item := range patch {
		if key != "" && len(elements) > 0 && value.MapAt(item)[key] == nil {
			return nil, fmt.Errorf("an item of the patch for %s lacks %q, by which that list is merged", at, key)
		}
		same := func(element any) bool { return sameItem(element, item, schema) }
		var current any
		place := len(merged)
		if i := slices.IndexFunc(merged, same); i >= 0 {
			current, place = merged[i], i
			merged = slices.Delete(merged, i, i+1)
		} else if i := slices.IndexFunc(rest, same); i >= 0 {
			current = rest[i]
			rest = slices.Delete(rest, i, i+1)
		}
		if value.StringAt(item, directive) == "delete" {
			continue
		}
		result, err := merge(current, item, schema.Item(), at.Index(place))
		if err != nil {
			return nil, err
		}
		merged = slices.Insert(merged, place, result)
	}
	return append(merged, rest...), nil
}

func isListDirective(item any) bool {
	entries := value.MapAt(item)
	return len(entries) == 1 && entries[directive] != nil
}

// sameItem compares by the merge key, and by further list keys (a port's protocol) where both have them.
func sameItem(a, b any, schema kube.Schema) bool {
	key := schema.MergeKey()
	if key == "" {
		return value.Equal(a, b)
	}
	x, y := value.MapAt(a), value.MapAt(b)
	return x[key] != nil && value.Equal(x[key], y[key]) && !slices.ContainsFunc(schema.ListKeys(), func(other string) bool {
		return x[other] != nil && y[other] != nil && !value.Equal(x[other], y[other])
	})
}
