// Package assert evaluates assertion trees, which validate.assert rules and
// Chainsaw tests share. Maps match as subsets, lists item by item, and scalars by
// equality. A key in parentheses is a JMESPath expression on the current node, a
// leading ~ applies the subtree to each item, and a trailing ->name binds the value.
package assert

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/value"
)

// Bindings are the $names that expressions can read, without the $.
type Bindings map[string]any

// With returns the bindings with one more.
func (b Bindings) With(name string, v any) Bindings {
	extended := make(Bindings, len(b)+1)
	maps.Copy(extended, b)
	extended[name] = v
	return extended
}

// Failure is a place where a value does not meet a tree.
type Failure struct {
	Path    value.Path
	Problem string
}

func (f Failure) String() string { return f.Path.String() + ": " + f.Problem }

var keySyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(~(\w+)?\.)?(.*?)(?:\s*->\s*(\w+))?$`)
})

// key is a parsed map key.
type key struct {
	each         bool
	index, bound string // names to bind; may be empty
	statement    string
}

func parseKey(text string) key {
	if !strings.HasPrefix(text, "~") && !strings.Contains(text, "->") {
		return key{statement: text}
	}
	parts := keySyntax().FindStringSubmatch(text)
	return key{each: parts[1] != "", index: parts[2], statement: parts[3], bound: parts[4]}
}

// expression returns what stands in the parentheses of a one-line "(expr)".
func expression(text string) (string, bool) {
	if len(text) < 3 || text[0] != '(' || text[len(text)-1] != ')' || strings.Contains(text, "\n") {
		return "", false
	}
	return text[1 : len(text)-1], true
}

// unescape takes the backslashes from \text\, which keeps text from being evaluated.
func unescape(text string) string {
	if len(text) > 2 && text[0] == '\\' && text[len(text)-1] == '\\' {
		return text[1 : len(text)-1]
	}
	return text
}

// Evaluator evaluates trees with a clock and bindings.
type Evaluator struct {
	Host     jp.Host
	Bindings Bindings
}

func (e Evaluator) bind(name string, v any) Evaluator {
	if name != "" {
		e.Bindings = e.Bindings.With(name, v)
	}
	return e
}

func (e Evaluator) search(source string, node any) (any, error) {
	expr, err := jp.CompileTree(source)
	if err == nil {
		node, err = expr.SearchWith(node, e.Host, e.Bindings)
	}
	if err != nil {
		return nil, fmt.Errorf("(%s): %w", source, err)
	}
	return node, nil
}

// scalar returns the value of a string that is an expression on node, and any other value as it is.
func (e Evaluator) scalar(written, node any) (any, error) {
	text, ok := written.(string)
	if !ok {
		return written, nil
	}
	if source, ok := expression(text); ok {
		return e.search(source, node)
	}
	return unescape(text), nil
}

// Render returns tree with each string that is an expression replaced by its value.
func (e Evaluator) Render(tree any) (any, error) { return e.RenderOn(tree, nil) }

// RenderOn is Render with an input for the expressions.
func (e Evaluator) RenderOn(tree, input any) (any, error) {
	var err error
	switch node := tree.(type) {
	case map[string]any:
		rendered := make(map[string]any, len(node))
		for _, name := range value.Keys(node) {
			if rendered[name], err = e.RenderOn(node[name], input); err != nil {
				return nil, err
			}
		}
		return rendered, nil
	case []any:
		rendered := make([]any, len(node))
		for i, item := range node {
			if rendered[i], err = e.RenderOn(item, input); err != nil {
				return nil, err
			}
		}
		return rendered, nil
	}
	if input == nil {
		input = map[string]any{} // on null, a multi-select such as [$a, $b] would be null
	}
	return e.scalar(tree, input)
}

// Check returns the places where got does not meet the tree.
func (e Evaluator) Check(tree, got any) ([]Failure, error) {
	var c checker
	err := c.check(e, tree, got, nil)
	return c.failures, err
}

type checker struct{ failures []Failure }

func (c *checker) failf(at value.Path, format string, args ...any) {
	c.failures = append(c.failures, Failure{at, fmt.Sprintf(format, args...)})
}

func (c *checker) check(e Evaluator, tree, got any, at value.Path) error {
	switch tree := tree.(type) {
	case map[string]any:
		return c.checkMap(e, tree, got, at)
	case []any:
		items, isList := got.([]any)
		if !isList || len(items) != len(tree) {
			c.failf(at, "Invalid value: %s: Expected a list of length %d", outline(got), len(tree))
			return nil
		}
		for i, want := range tree {
			if err := c.check(e, want, items[i], at.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
	want, err := e.scalar(tree, got)
	if err == nil && !value.Equal(want, got) {
		c.failf(at, "Invalid value: %s: Expected value: %s", outline(got), value.JSON(want))
	}
	return err
}

func outline(v any) string {
	switch v := v.(type) {
	case []any:
		return fmt.Sprintf("a list of length %d", len(v))
	case map[string]any:
		return "a map"
	}
	return value.JSON(v)
}

func (c *checker) checkMap(e Evaluator, tree map[string]any, got any, at value.Path) error {
	if len(tree) == 0 && got == nil {
		c.failf(at, "Invalid value: null: Expected a value")
	}
	for _, written := range value.Keys(tree) {
		k := parseKey(written)
		child, found := value.MapAt(got)[unescape(k.statement)]
		if source, ok := expression(k.statement); ok {
			var err error
			if child, err = e.search(source, got); err != nil {
				return err
			}
		} else if !found {
			c.failf(at.Field(written), "Required value: field not found in the input object")
			continue
		}
		if err := c.checkChild(e.bind(k.bound, child), k, tree[written], child, at.Field(written)); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkChild(e Evaluator, k key, tree, got any, at value.Path) error {
	if !k.each {
		return c.check(e, tree, got, at)
	}
	switch got := got.(type) {
	case []any:
		for i, item := range got {
			if err := c.check(e.bind(k.index, int64(i)), tree, item, at.Index(i)); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, name := range value.Keys(got) {
			if err := c.check(e.bind(k.index, name), tree, got[name], at.Field(name)); err != nil {
				return err
			}
		}
	default:
		c.failf(at, "Invalid value: %s: Expected a list or a map", outline(got))
	}
	return nil
}

// Validate calls report for each expression in tree that does not compile.
func Validate(tree any, report func(at value.Path, err error)) {
	value.Walk(tree, func(path value.Path, node any) {
		texts := []string{value.StringAt(node)}
		if len(path) > 0 {
			texts = append(texts, parseKey(path[len(path)-1]).statement)
		}
		for _, text := range texts {
			if source, ok := expression(text); ok {
				if _, err := jp.CompileTree(source); err != nil {
					report(path, fmt.Errorf("in %s: %w", text, err))
				}
			}
		}
	})
}
