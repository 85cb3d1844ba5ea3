package value

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"

	"github.com/tinylib/msgp/msgp"
)

// Packed is a tree in MessagePack form. It takes a tenth of the memory of Go
// maps, and holds nothing that the garbage collector must follow.
type Packed []byte

var packBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Pack returns the packed form of a tree.
func Pack(tree map[string]any) Packed {
	buffer := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(buffer)
	packed, err := msgp.AppendMapStrIntf((*buffer)[:0], tree)
	check(err)
	*buffer = packed
	return bytes.Clone(packed)
}

// Unpack returns a new tree, equal to the one that was packed.
func (p Packed) Unpack() map[string]any {
	return must(msgp.ReadMapStrIntfBytes(p, nil))
}

// Excerpt unpacks only the node at path and what leads to it. The maps on the
// way keep their names, and the lists have null for every other item.
func (p Packed) Excerpt(path ...string) any {
	switch kind := msgp.NextType(p); {
	case len(path) > 0 && kind == msgp.MapType:
		fields := map[string]any{}
		if name := Packed(msgp.Locate("name", p)); len(name) > 0 {
			fields["name"] = name.Excerpt()
		}
		if next := Packed(msgp.Locate(path[0], p)); len(next) > 0 {
			fields[path[0]] = next.Excerpt(path[1:]...)
		}
		return fields
	case len(path) > 0 && kind == msgp.ArrayType:
		size, rest, err := msgp.ReadArrayHeaderBytes(p)
		items := make([]any, must(size, rest, err))
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(items) {
			for range i {
				rest, err = msgp.Skip(rest)
				check(err)
			}
			items[i] = Packed(rest).Excerpt(path[1:]...)
		}
		return items
	}
	return must(msgp.ReadIntfBytes(p))
}

func must[T any](read T, _ []byte, err error) T {
	check(err)
	return read
}

// check panics, since only a bug can put into a tree what does not pack, or spoil what was packed.
func check(err error) {
	if err != nil {
		panic(fmt.Errorf("packed tree: %w", err))
	}
}
