package cond

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/pattern"
	"github.com/kpol-dev/kpol/internal/value"
)

type quantifier bool

const (
	some  quantifier = false
	every quantifier = true
)

// membership builds AnyIn, AllIn and their negations.
func membership(q quantifier, inside bool) operator {
	return func(key, operand any) bool {
		keys, isList := key.([]any)
		if _, isMap := key.(map[string]any); isMap {
			return false
		} else if !isList {
			keys = []any{key}
		}
		contains := container(operand, isList)
		if contains == nil {
			return false
		}
		for _, item := range keys {
			if fits := contains(itemText(item)) == inside; fits != bool(q) {
				return fits
			}
		}
		return bool(q)
	}
}

// container returns the test for being in operand, or nil if that is no set.
// A string is a range, a JSON list of strings, or a single item.
func container(operand any, keyIsList bool) func(string) bool {
	switch operand := operand.(type) {
	case []any:
		return func(key string) bool { return anyAlike(operand, key) }
	case string:
		if pattern.IsRange(operand) {
			leaf := pattern.CompileLeaf(operand)
			return func(key string) bool { return leaf.Matches(key) }
		}
		items, isList := jsonStrings(operand)
		if !isList && json.Valid([]byte(operand)) {
			// A string such as "5" or "true" is JSON but no list, and holds only itself.
			return func(key string) bool { return key == operand }
		} else if !isList {
			items = []string{operand}
		}
		if keyIsList {
			return func(key string) bool { return anyAlike(value.List(items), key) }
		}
		return func(key string) bool { return value.Wildcard(operand, key) || slices.Contains(items, key) }
	}
	return nil
}

// anyAlike matches wildcards in both directions.
func anyAlike(items []any, key string) bool {
	return slices.ContainsFunc(items, func(item any) bool {
		text := itemText(item)
		return value.Wildcard(text, key) || value.Wildcard(key, text)
	})
}

func itemText(item any) string {
	if text, ok := item.(string); ok {
		return text
	}
	return fmt.Sprint(item)
}

func jsonStrings(text string) (items []string, ok bool) {
	err := json.Unmarshal([]byte(text), &items)
	return items, err == nil
}

// legacyIn builds In and NotIn. For a list of keys they ask whether it is a subset, without wildcards.
func legacyIn(inside bool) operator {
	return func(key, operand any) bool {
		items, isSet := operand.([]any)
		keys, keyIsList := key.([]any)
		if text, ok := operand.(string); ok {
			if !keyIsList && value.Wildcard(text, itemText(key)) || len(keys) == 1 && keys[0] == operand {
				return inside
			}
			var texts []string
			texts, isSet = jsonStrings(text)
			items = value.List(texts)
		}
		if _, isMap := key.(map[string]any); isMap || !isSet {
			return false
		}
		if !keyIsList {
			return anyAlike(items, itemText(key)) == inside
		}
		stray := slices.ContainsFunc(keys, func(key any) bool {
			return !slices.ContainsFunc(items, func(item any) bool { return value.Equal(item, key) })
		})
		return stray != inside
	}
}
