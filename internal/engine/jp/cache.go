package jp

import (
	"sync"
	"sync/atomic"
)

// cacheLimit bounds a cache, since text that is built at run time can differ for every object.
const cacheLimit = 20_000

// cache remembers what a text compiled to.
type cache[T any] struct {
	entries sync.Map
	size    atomic.Int64
}

func (c *cache[T]) get(text string, compile func(string) (T, error)) (T, error) {
	if known, ok := c.entries.Load(text); ok {
		return known.(T), nil
	}
	compiled, err := compile(text)
	if err == nil && c.size.Add(1) <= cacheLimit {
		c.entries.Store(text, compiled)
	}
	return compiled, err
}
