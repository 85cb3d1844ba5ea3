package loader

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// converter turns what a parser gives for one document into the tree that kubectl would send.
type converter struct {
	size int
	err  error
}

func toTree(parsed any) (any, error) {
	var c converter
	tree := c.convert(parsed, 0)
	return tree, c.err
}

func (c *converter) convert(parsed any, depth int) any {
	if c.err != nil {
		return nil
	}
	switch typed := parsed.(type) {
	case map[any]any:
		return convertMap(c, typed, c.nest(depth))
	case map[string]any:
		return convertMap(c, typed, c.nest(depth))
	case []any:
		depth = c.nest(depth)
		for i, item := range typed {
			typed[i] = c.convert(item, depth)
		}
		return parsed
	}
	return c.scalar(parsed)
}

func convertMap[K comparable](c *converter, parsed map[K]any, depth int) map[string]any {
	tree := make(map[string]any, len(parsed))
	for key, child := range parsed {
		tree[c.key(key)] = c.convert(child, depth)
	}
	if len(tree) < len(parsed) && c.err == nil {
		c.err = errors.New(`two keys of a map differ only in type, like 1 and "1"`)
	}
	return tree
}

func (c *converter) nest(depth int) int {
	if c.grow(1); depth >= maxDepth {
		c.err = errTooDeep
	}
	return depth + 1
}

func (c *converter) grow(size int) {
	if c.size += size; c.size > maxSize {
		c.err = errTooBig
	}
}

// key turns a map key into a string, as sigs.k8s.io/yaml does.
func (c *converter) key(key any) string {
	switch typed := key.(type) {
	case string:
		return c.text(typed)
	case int, int64, bool:
		return fmt.Sprint(key)
	case float64:
		return strconv.FormatFloat(typed, 'g', -1, 32)
	}
	c.err = errors.New("a map key is null, or too large a number; quote it")
	return ""
}

func (c *converter) text(text string) string {
	if c.grow(len(text)); !utf8.ValidString(text) { // from !!binary
		return string([]rune(text))
	}
	return text
}

// scalar gives the value that would come back from JSON text.
func (c *converter) scalar(parsed any) any {
	c.grow(1)
	switch typed := parsed.(type) {
	case string:
		if text := c.text(typed); text != typed {
			return text
		}
	case int:
		return int64(typed)
	case uint64:
		return float64(typed)
	case float64:
		if math.IsNaN(typed) || math.IsInf(typed, 0) {
			c.err = errors.New(".inf and .nan have no JSON form; quote them")
		} else if whole, err := strconv.ParseInt(strconv.FormatFloat(typed, 'f', -1, 64), 10, 64); err == nil {
			return whole
		}
	case time.Time:
		return typed.Format(time.RFC3339Nano)
	}
	return parsed
}
