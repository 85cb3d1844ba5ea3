package value

import "testing"

func TestEqual(t *testing.T) {
	for _, tt := range []struct {
		name string
		a, b any
		want bool
	}{
		{"numbers compare by amount", int64(1), 1.0, true},
		{"large integers keep every digit", int64(1<<53 + 1), int64(1 << 53), false},
		{"a number is not its text", int64(1), "1", false},
		{"null is not an absent key", map[string]any{"a": nil}, map[string]any{"b": nil}, false},
		{"lists are ordered", []any{"a", "b"}, []any{"b", "a"}, false},
		{"a scalar is not a map", "a", map[string]any{}, false},
	} {
		if got := Equal(tt.a, tt.b); got != tt.want {
			t.Errorf("%s: Equal(%v, %v) = %v", tt.name, tt.a, tt.b, got)
		}
	}
}

func TestWildcard(t *testing.T) {
	for _, tt := range []struct {
		pattern, text string
		want          bool
	}{
		{"*", "", true},
		{"?*", "", false},
		{"", "", true},
		{"a?c", "aéc", true},
		{"*:latest", "a/b:latest", true},
		{`?:\*`, `C:\Windows`, true},
		{"[a]", "a", false},
	} {
		if got := Wildcard(tt.pattern, tt.text); got != tt.want {
			t.Errorf("Wildcard(%q, %q) = %v", tt.pattern, tt.text, got)
		}
	}
}

func TestEditsLeaveTheirInputAlone(t *testing.T) {
	tree := map[string]any{"a": map[string]any{"b": int64(1)}, "l": []any{map[string]any{"x": "y"}}}
	before := JSON(tree)
	for want, got := range map[string]map[string]any{
		`{"a":{"b":1},"l":[{"x":"z"}]}`:             With(tree, "z", "l", "0", "x"),
		`{"a":{"b":1,"c":{"d":2}},"l":[{"x":"y"}]}`: With(tree, int64(2), "a", "c", "d"),
		`{"a":{},"l":[{"x":"y"}]}`:                  Without(tree, "a", "b"),
		`{"a":{"b":1,"c":3}}`:                       Merge(tree, map[string]any{"l": nil, "a": map[string]any{"c": int64(3)}}),
	} {
		if JSON(got) != want {
			t.Errorf("got %s, want %s", JSON(got), want)
		}
	}
	if JSON(tree) != before {
		t.Errorf("the input became %s", JSON(tree))
	}
}

func TestPathString(t *testing.T) {
	if got, want := (Path{"spec", "containers", "0", "a.b/c"}).String(), `spec.containers[0]."a.b/c"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
