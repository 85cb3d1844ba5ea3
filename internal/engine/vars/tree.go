package vars

import (
	"fmt"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

// Tree is a JSON tree whose strings and map keys may hold variables.
// The zero Tree is null.
type Tree struct {
	constant any    // the value, if there is no variable
	text     *Text  // or a string
	keys     []Text // or a map, whose values are the items
	items    []Tree // or a list
}

// CompileTree parses the variables of tree, and reports those that do not compile.
func CompileTree(tree any, at diag.Pos, problems *diag.List) Tree {
	if !holdsVariable(tree) {
		return Tree{constant: tree}
	}
	var compiled Tree
	switch node := tree.(type) {
	case string:
		text := CompileText(node, at, problems)
		if text.Static() {
			return Tree{constant: unescape(node)}
		}
		compiled.text = &text
	case map[string]any:
		for _, key := range value.Keys(node) {
			compiled.keys = append(compiled.keys, CompileText(key, at.Field(key), problems))
			compiled.items = append(compiled.items, CompileTree(node[key], at.Field(key), problems))
		}
	case []any:
		for i, item := range node {
			compiled.items = append(compiled.items, CompileTree(item, at.Index(i), problems))
		}
	}
	return compiled
}

// Constant returns the tree's value if it needs no substitution.
func (t Tree) Constant() (any, bool) { return t.constant, t.text == nil && t.items == nil }

// Field returns the field of the request's object that a tree of one string reads, or nil.
func (t Tree) Field(scope *Scope) value.Path {
	if t.text == nil {
		return nil
	}
	return t.text.Field(scope)
}

// Resolve substitutes the variables. Parts without any are shared with the policy.
func (t Tree) Resolve(scope *Scope) (any, error) { return t.resolve(scope, 0) }

func (t Tree) resolve(scope *Scope, round int) (any, error) {
	if t.text != nil {
		return t.text.resolve(scope, round)
	}
	if t.items == nil {
		return t.constant, nil
	}
	items := make([]any, len(t.items))
	for i, item := range t.items {
		var err error
		if items[i], err = item.resolve(scope, round); err != nil {
			return nil, err
		}
	}
	if t.keys == nil {
		return items, nil
	}
	entries := make(map[string]any, len(items))
	for i, key := range t.keys {
		resolved, err := key.resolve(scope, round)
		if err != nil {
			return nil, err
		}
		name, ok := resolved.(string)
		if !ok {
			return nil, fmt.Errorf("the map key %s is a %s, not a string", key.source, value.TypeName(resolved))
		}
		entries[name] = items[i]
	}
	return entries, nil
}
