package value

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func drawMap(t *rapid.T, depth int) map[string]any {
	fields := map[string]any{}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"name", "a", "b", "", "0"}), 0, 4).Draw(t, "keys") {
		fields[key] = drawNode(t, depth-1)
	}
	return fields
}

func drawNode(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case depth > 0 && kind < 2:
		return drawMap(t, depth)
	case depth > 0 && kind == 2:
		items := make([]any, rapid.IntRange(0, 3).Draw(t, "items"))
		for i := range items {
			items[i] = drawNode(t, depth-1)
		}
		return items
	}
	return rapid.OneOf(rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.String().AsAny()).Draw(t, "scalar")
}

func TestPackKeepsEveryValueAndType(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := drawMap(t, 4)
		if got := Pack(tree).Unpack(); !reflect.DeepEqual(got, tree) {
			t.Fatalf("got  %#v\nwant %#v", got, tree)
		}
	})
}

func TestExcerptReadsAsTheWholeAlongItsPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := drawMap(t, 4)
		var paths []Path
		Walk(tree, func(path Path, _ any) { paths = append(paths, path, path.Field("missing", "a"), path.Index(7)) })
		for _, path := range paths {
			excerpt := Pack(tree).Excerpt(path...)
			asked := []Path{path}
			for i := range path {
				if ListAt(tree, path[:i]...) != nil {
					asked = append(asked, path[:i+1].Field("name"))
				}
			}
			for _, at := range asked {
				got, found := Lookup(excerpt, at...)
				if want, exists := Lookup(tree, at...); found != exists || !reflect.DeepEqual(got, want) {
					t.Fatalf("the excerpt of %s for %q has %#v at %q, want %#v", JSON(tree), path, got, at, want)
				}
			}
		}
	})
}
