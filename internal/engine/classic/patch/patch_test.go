package patch

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
	"github.com/kpol-dev/kpol/internal/value"
)

func TestStrategic(t *testing.T) {
	const two = "{containers: [{name: a, image: x}, {name: b, image: z, tty: false}]}"
	podSpec := (*kube.Catalog)(nil).Schema(schema.GroupVersionKind{Version: "v1", Kind: "Pod"}).Field("spec")
	for _, tt := range []struct{ name, tree, patch, want string }{
		{
			"a patched item moves to the front", two, "{containers: [{name: b, stdin: true}]}",
			"{containers: [{name: b, image: z, tty: false, stdin: true}, {name: a, image: x}]}",
		},
		{"a list without a key is replaced", "{tolerations: [{key: a}]}", "{tolerations: [{key: b}]}", "{tolerations: [{key: b}]}"},
		{
			"a condition picks elements", two, "{containers: [{(image): x, stdin: true}]}",
			"{containers: [{name: a, image: x, stdin: true}, {name: b, image: z, tty: false}]}",
		},
		{
			"the first element decides an addition for all", two, "{containers: [{(name): '*', +(tty): true}]}",
			"{containers: [{name: a, image: x, tty: true}, {name: b, image: z, tty: true}]}",
		},
		{
			"a plain name beside an anchor selects nothing", two, "{containers: [{name: a, (image): z, stdin: true}]}",
			"{containers: [{name: b, image: z, tty: false, stdin: true}, {name: a, image: x}]}",
		},
		{"an unmet condition outside a list stops the patch", "{a: 1}", "{(a): 2, b: 3}", "{a: 1}"},
		{"a global anchor needs one element", two, "{containers: [{<(image): q}], hostPID: true}", two},
		{"an addition only tests the key", "{a: {b: 1}}", "{+(a): {c: 2}, +(d): 3}", "{a: {b: 1}, d: 3}"},
		{"empty maps are dropped", "{}", "{volumes: [{name: v, emptyDir: {}}]}", "{volumes: [{name: v}]}"},
		{"null deletes, yet creates its parent", "{a: 1}", "{a: null, b: {c: null}}", "{b: {}}"},
		{"a directive deletes an item", two, "{containers: [{name: b, $patch: delete}]}", "{containers: [{name: a, image: x}]}"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tree, patch := value.MapAt(worldtest.Value(t, tt.tree)), value.MapAt(worldtest.Value(t, tt.patch))
			got, err := Strategic(tree, patch, podSpec)
			if err != nil || !value.Equal(got, worldtest.Value(t, tt.want)) {
				t.Errorf("got %s and %v, want %s", value.JSON(got), err, tt.want)
			}
			if !value.Equal(tree, worldtest.Value(t, tt.tree)) || !value.Equal(patch, worldtest.Value(t, tt.patch)) {
				t.Error("an input was written to")
			}
		})
	}
	_, err := Strategic(value.MapAt(worldtest.Value(t, two)), value.MapAt(worldtest.Value(t, "{containers: [{image: q}]}")), podSpec)
	if err == nil || !strings.Contains(err.Error(), `lacks "name"`) {
		t.Errorf("an item without its merge key gave %v", err)
	}
}

func TestJSONIsLenient(t *testing.T) {
	p, err := ParseJSON("[{op: add, path: /a/b~1c, value: 1}, {op: remove, path: /gone}, {op: add, path: /l/-, value: x}]")
	if err != nil {
		t.Fatal(err)
	}
	got, err := p.Apply(map[string]any{"n": int64(1<<53 + 1)})
	if want := `{"a":{"b/c":1},"l":["x"],"n":9007199254740993}`; err != nil || value.JSON(got) != want {
		t.Errorf("got %s and %v, want %s", value.JSON(got), err, want)
	}
}
