package celpolicy

import (
	"fmt"
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// applier merges an apply configuration into an object as server-side apply does.
// Where the schema is unknown, maps merge and lists are replaced.
type applier struct{ replaceAtomic bool }

func (a applier) merge(live, patch any, schema kube.Schema, path value.Path) (any, error) {
	switch patch := patch.(type) {
	case map[string]any:
		if schema.IsList() {
			return nil, fmt.Errorf(".%s: expected a list, got a map", path)
		}
		if schema.Atomic() {
			return patch, a.checkAtomic(path)
		}
		return a.mergeMap(value.MapAt(live), patch, schema, path)
	case []any:
		switch {
		case schema.Atomic():
			return patch, a.checkAtomic(path)
		case schema.IsList():
			return a.mergeList(value.ListAt(live), patch, schema, path)
		}
	}
	return patch, nil
}

func (a applier) checkAtomic(path value.Path) error {
	if a.replaceAtomic {
		return nil
	}
	return fmt.Errorf("invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: .%s", path)
}

func (a applier) mergeMap(live, patch map[string]any, schema kube.Schema, path value.Path) (any, error) {
	merged := value.Copy(live)
	for _, key := range value.Keys(patch) {
		field := schema.Field(key)
		if !field.Known() {
			if names := schema.FieldNames(); names != nil && !slices.Contains(names, key) {
				return nil, fmt.Errorf(".%s: field not declared in schema%s", path.Field(key), diag.Suggest(key, names))
			}
		}
		child, err := a.merge(live[key], patch[key], field, path.Field(key))
		if err != nil {
			return nil, err
		}
		if merged[key] = child; child == nil || value.Equal(child, []any{}) && live[key] == nil {
			delete(merged, key)
		}
	}
	return merged, nil
}

// mergeList keeps the order of both lists: a new item goes right before the
// next item of the patch that is already there, or else at the end.
func (a applier) mergeList(live, patch []any, schema kube.Schema, path value.Path) (any, error) {
	liveIDs, patchIDs := identities(live, schema), identities(patch, schema)
	merged := make([]any, 0, len(live)+len(patch))
	next := 0
	copyUntil := func(end int) {
		for ; next < end; next++ {
			if !slices.Contains(patchIDs, liveIDs[next]) {
				merged = append(merged, live[next])
			}
		}
	}
	for i, id := range patchIDs {
		switch {
		case id == "":
			return nil, fmt.Errorf(".%s: the item lacks its key %v", path.Index(i), schema.ListKeys())
		case slices.Index(patchIDs, id) < i:
			return nil, fmt.Errorf(".%s: duplicate entries for key %s", path, id)
		}
		if shared := slices.IndexFunc(patchIDs[i:], func(id string) bool { return slices.Contains(liveIDs, id) }); shared >= 0 {
			copyUntil(slices.Index(liveIDs, patchIDs[i+shared]))
		} else {
			copyUntil(len(live))
		}
		var current any
		if at := slices.Index(liveIDs, id); at >= 0 {
			current = live[at]
		}
		item, err := a.merge(current, patch[i], schema.Item(), path.Index(i))
		if err != nil {
			return nil, err
		}
		merged = append(merged, item)
	}
	copyUntil(len(live))
	return merged, nil
}

// identities returns what tells the items of a list apart, and "" for an item that has no key.
func identities(items []any, schema kube.Schema) []string {
	ids, keys := make([]string, len(items)), schema.ListKeys()
	for i, item := range items {
		if len(keys) == 0 {
			ids[i] = value.JSON(item)
			continue
		}
		id := map[string]any{}
		for _, key := range keys {
			if v := value.At[any](item, key); v != nil && (key != "protocol" || v != "TCP") { // TCP is the default of a port's key
				id[key] = v
			}
		}
		if len(id) > 0 {
			ids[i] = value.JSON(id)
		}
	}
	return ids
}
