package loader

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/kpol-dev/kpol/internal/value"
)

// decoder turns what a parser gives into the tree that kubectl would send.
//
// Manifests repeat themselves, and a Go map costs hundreds of bytes, so a node
// equal to a recent one is replaced by it. One goroutine uses a decoder at a time.
type decoder struct {
	seed   maphash.Seed
	recent []sharedNode // indexed by hash; a newcomer evicts

	size int // of the current document so far
	err  error
}

type sharedNode struct {
	node any
	hash uint64
}

func newDecoder(inputSize int) *decoder {
	return &decoder{seed: maphash.MakeSeed(), recent: make([]sharedNode, min(inputSize/16+1, 1<<16))}
}

func (d *decoder) tree(parsed any) (any, error) {
	d.size, d.err = 0, nil
	converted := d.convert(parsed, 0)
	return converted.node, d.err
}

func (d *decoder) convert(parsed any, depth int) sharedNode {
	if d.err != nil {
		return sharedNode{}
	}
	switch parsed := parsed.(type) {
	case map[any]any:
		return convertMap(d, parsed, d.nest(depth))
	case map[string]any:
		return convertMap(d, parsed, d.nest(depth))
	case []any:
		depth = d.nest(depth)
		list, hash := make([]any, len(parsed)), uint64(1)
		for i, item := range parsed {
			converted := d.convert(item, depth)
			list[i], hash = converted.node, mix(hash, converted.hash)
		}
		return d.share(list, hash)
	}
	scalar := d.scalar(parsed)
	if text, ok := scalar.(string); ok {
		d.grow(len(text))
		return d.share(scalar, maphash.String(d.seed, text))
	}
	d.grow(1)
	return d.share(scalar, maphash.Comparable(d.seed, scalar))
}

func convertMap[K comparable](d *decoder, parsed map[K]any, depth int) sharedNode {
	tree, hash := make(map[string]any, len(parsed)), uint64(2)
	for key, child := range parsed {
		name, converted := d.convert(d.key(key), depth), d.convert(child, depth)
		if d.err != nil {
			return sharedNode{}
		}
		tree[name.node.(string)] = converted.node
		hash += mix(name.hash, converted.hash) // a sum, since maps have no order
	}
	if len(tree) < len(parsed) {
		d.err = errors.New(`two keys of a map differ only in type, like 1 and "1"`)
	}
	return d.share(tree, hash)
}

func mix(a, b uint64) uint64 {
	hash := (a*31 ^ b) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

func (d *decoder) share(node any, hash uint64) sharedNode {
	slot := &d.recent[hash%uint64(len(d.recent))]
	if slot.hash != hash || !value.Equal(slot.node, node) {
		*slot = sharedNode{node, hash}
	}
	return *slot
}

func (d *decoder) nest(depth int) int {
	if d.grow(1); depth >= maxDepth {
		d.err = errTooDeep
	}
	return depth + 1
}

func (d *decoder) grow(size int) {
	if d.size += size; d.size > maxSize {
		d.err = errTooBig
	}
}

// key turns a map key into a string, as sigs.k8s.io/yaml does.
func (d *decoder) key(key any) any {
	switch typed := key.(type) {
	case string:
		return key
	case int, int64, bool:
		return fmt.Sprint(key)
	case float64:
		return strconv.FormatFloat(typed, 'g', -1, 32)
	}
	d.err = errors.New("a map key is null, or too large a number; quote it")
	return ""
}

// scalar gives the value that would come back from JSON text.
func (d *decoder) scalar(parsed any) any {
	switch typed := parsed.(type) {
	case string:
		if !utf8.ValidString(typed) { // from !!binary
			return string([]rune(typed))
		}
	case int:
		return int64(typed)
	case uint64:
		return float64(typed)
	case float64:
		if math.IsNaN(typed) || math.IsInf(typed, 0) {
			d.err = errors.New(".inf and .nan have no JSON form; quote them")
		} else if whole, err := strconv.ParseInt(strconv.FormatFloat(typed, 'f', -1, 64), 10, 64); err == nil {
			return whole
		}
	case time.Time:
		return typed.Format(time.RFC3339Nano)
	}
	return parsed
}
