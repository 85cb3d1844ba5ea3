package cond

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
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
		fits := itemTest(operand, isList, q, inside)
		if fits == nil {
			// A string such as "5" or "true" holds only itself, and nothing is outside it.
			return inside && len(keys) == 1 && itemText(keys[0]) == operand
		}
		for _, item := range keys {
			if fits(itemText(item)) != bool(q) {
				return !bool(q)
			}
		}
		return bool(q)
	}
}

// itemTest returns what an operator asks of each key, or nil if operand is no set.
func itemTest(operand any, keyIsList bool, q quantifier, inside bool) func(string) bool {
	if keyIsList && q == some {
		switch v := operand.(type) {
		case bool, int64, float64:
			operand = []any{v}
		case string:
			if !inside && pattern.IsRange(v) { // what is no amount is not outside a range either
				leaf := pattern.CompileLeaf(v[:1] + strings.Replace(v[1:], "-", "!-", 1))
				return func(key string) bool { return leaf.Matches(key) }
			}
		}
	}
	contains := container(operand, keyIsList)
	if contains == nil || inside {
		return contains
	}
	return func(key string) bool { return !contains(key) }
}

// container returns the test for being in operand, or nil if that is no set.
// A string is a range, a JSON list of strings, or, unless it is other JSON, a single item.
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
			return nil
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

// legacyIn builds In and NotIn.
func legacyIn(inside bool) operator {
	return func(key, operand any) bool {
		switch key := key.(type) {
		case map[string]any:
			return false
		case []any:
			return legacySubset(key, operand, inside)
		}
		text, isText := operand.(string)
		if !isText {
			items, isList := operand.([]any)
			return isList && anyAlike(items, itemText(key)) == inside
		}
		if value.Wildcard(text, itemText(key)) {
			return inside
		}
		items, isList := jsonStrings(text)
		return isList && slices.Contains(items, itemText(key)) == inside
	}
}

// legacySubset asks whether all keys are in operand, without wildcards.
func legacySubset(keys []any, operand any, inside bool) bool {
	items, isSet := operand.([]any)
	if text, ok := operand.(string); ok {
		if len(keys) == 1 && keys[0] == operand {
			return true // for NotIn too
		}
		var texts []string
		texts, isSet = jsonStrings(text)
		items = value.List(texts)
	}
	stray := slices.ContainsFunc(keys, func(key any) bool {
		return !slices.ContainsFunc(items, func(item any) bool { return value.Equal(item, key) })
	})
	return isSet && stray != inside
}
