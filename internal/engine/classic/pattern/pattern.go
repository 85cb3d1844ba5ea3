// Package pattern compiles validate patterns and matches objects against them.
// A compiled Pattern is immutable and safe for concurrent use. A match has more
// outcomes than two: an unmet conditional anchor skips the rule.
package pattern

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/value"
)

// Pattern is a compiled pattern. The parts that hold variables are holes, filled per request.
type Pattern struct {
	root  *node
	holes []hole
}

type hole struct {
	tree  vars.Tree
	place place
}

// place tells the maps whose keys may be wildcards from all others.
type place uint8

const (
	anywhere place = iota
	inMetadata
	inLabels
)

func (p place) below(field string) place {
	switch {
	case field == "metadata":
		return inMetadata
	case p == inMetadata && (field == "labels" || field == "annotations"):
		return inLabels
	}
	return anywhere
}

type nodeKind uint8

const (
	leafNode nodeKind = iota
	mapNode
	listNode
	holeNode
)

type node struct {
	kind    nodeKind
	leaf    Leaf
	fields  []field // in the order in which they are tested
	anchors int     // how many of the fields run first
	items   []*node
	hole    int
}

type field struct {
	anchor   Anchor
	name     string
	wildcard bool
	value    *node
}

// Compile compiles a pattern that may hold variables.
func Compile(tree any, at diag.Pos, problems *diag.List) *Pattern {
	c := compiler{pattern: &Pattern{}, problems: problems}
	c.pattern.root = c.compile(tree, at, anywhere)
	return c.pattern
}

func literal(tree any, where place) *node { return compiler{}.compile(tree, diag.Pos{}, where) }

// compiler takes {{ }} as plain text if it has no pattern to add holes to.
type compiler struct {
	pattern  *Pattern
	problems *diag.List
}

func (c compiler) compile(tree any, at diag.Pos, where place) *node {
	if c.pattern != nil && needsSubstitution(tree) {
		c.pattern.holes = append(c.pattern.holes, hole{vars.CompileTree(tree, at, c.problems), where})
		return &node{kind: holeNode, hole: len(c.pattern.holes) - 1}
	}
	switch tree := tree.(type) {
	case map[string]any:
		return c.compileMap(tree, at, where)
	case []any:
		list := &node{kind: listNode}
		for i, item := range tree {
			list.items = append(list.items, c.compile(item, at.Index(i), anywhere))
		}
		return list
	}
	return &node{leaf: CompileLeaf(tree)}
}

func needsSubstitution(tree any) bool {
	switch tree := tree.(type) {
	case string:
		return strings.Contains(tree, "{{")
	case map[string]any:
		return slices.ContainsFunc(value.Keys(tree), func(key string) bool { return strings.Contains(key, "{{") })
	}
	return false
}

func (c compiler) compileMap(tree map[string]any, at diag.Pos, where place) *node {
	var first, nested, rest []field
	for _, key := range value.Keys(tree) {
		anchor, name := ParseKey(key)
		f := field{
			anchor: anchor, name: name,
			wildcard: where == inLabels && value.HasWildcard(name),
			value:    c.compile(tree[key], at.Field(key), where.below(name)),
		}
		switch {
		case anchor.runsFirst():
			first = append(first, f)
		case anchor == Global || HoldsAnchor(tree[key], func(a Anchor) bool { return a.runsFirst() || a == Global }):
			nested = append(nested, f)
		default:
			rest = append(rest, f)
		}
	}
	slices.Reverse(nested)
	return &node{kind: mapNode, fields: slices.Concat(first, nested, rest), anchors: len(first)}
}

// Bound is a pattern with its variables resolved.
type Bound struct {
	root  *node
	holes []*node
}

// Bind resolves every variable, even one that a match would not reach.
func (p *Pattern) Bind(scope *vars.Scope) (Bound, error) {
	bound := Bound{root: p.root}
	for _, h := range p.holes {
		tree, err := h.tree.Resolve(scope)
		if err != nil {
			return Bound{}, err
		}
		bound.holes = append(bound.holes, literal(tree, h.place))
	}
	return bound, nil
}

// Fits reports whether v matches a pattern whose variables have been substituted.
func Fits(tree, v any) bool { return Bound{root: literal(tree, anywhere)}.Match(v) == nil }
