package vars

import (
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
	"github.com/kpol-dev/kpol/internal/value"
)

const context = `
- {name: data, variable: {jmesPath: request.object.data}}
- {name: fallback, variable: {jmesPath: request.object.gone, default: 7}}
- {name: nothing, variable: {jmesPath: "request.object.gone || null"}}
- {name: own, configMap: {name: web, namespace: shop}}
- {name: remote, apiCall: {service: {url: "https://example.com"}, default: fine}}
- {name: a.b, variable: {value: 1}}
- {name: a.c, variable: {value: 2}}
`

func TestResolve(t *testing.T) {
	objects := worldtest.Parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: shop},
  data: {key: size, size: 3, inner: "{{ request.name }}", loop: "a{{ data.loop }}", bomb: "{{ data.bomb }}{{ data.bomb }}"}}`)
	for _, tt := range []struct{ name, tree, want string }{
		{"one variable keeps its type", `"{{ data.size }}"`, "3"},
		{"within text it is JSON", `"n={{ data.size }} {{ [data.key] }}"`, `"n=3 [\"size\"]"`},
		{"variables nest", `"{{ data.{{ data.key }} }}"`, "3"},
		{"substituted text is scanned again", `"-{{ data.inner }}"`, `"-web"`},
		{"but not after a shallow variable", `"-{{- data.inner }}"`, `"-{{ request.name }}"`},
		{"an escape stays text", `'\{{ x }}'`, `"{{ x }}"`},
		{"keys are substituted", `{"{{ data.key }}": 1}`, `{"size":1}`},
		{"a multi-select may hold braces", `"{{ {k: data.key} }}"`, `{"k":"size"}`},
		{"a default stands in", `"{{ fallback }}"`, "7"},
		{"dotted names merge", `"{{ a }}"`, `{"b":1,"c":2}`},
		{"a ConfigMap is looked up", `"{{ own.data.key }}"`, `"size"`},
		{"a missing key is an error", `"{{ data.gone }}"`, `error: Unknown key "gone"`},
		{"a null variable is an error", `"{{ nothing }}"`, "error: has no default"},
		{"no default hides what is unavailable", `"{{ remote || 'x' }}"`, "error: unavailable"},
		{"a loop ends", `"-{{ data.loop }}"`, "error: 100 rounds"},
		{"growth ends", `"-{{ data.bomb }}"`, "error: 16 MiB"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var specs []EntrySpec
			problems := decode.Strict(worldtest.Value(t, context), &specs, diag.Pos{})
			root := NewScope((&worldtest.World{Objects: objects}).Create(objects[0]), &rule.Meta{Policy: &rule.Policy{Object: objects[0]}})
			scope := CompileContext(specs, rule.Options{}, &problems).Bind(root)
			got, err := CompileTree(worldtest.Value(t, tt.tree), diag.Pos{}, &problems).Resolve(scope)
			if want, fails := strings.CutPrefix(tt.want, "error: "); fails && (err == nil || !strings.Contains(err.Error(), want)) ||
				!fails && (err != nil || value.JSON(got) != want) || len(problems) > 0 {
				t.Errorf("%s: got %s, %v and %v, want %s", tt.tree, value.JSON(got), err, problems.Err(), tt.want)
			}
		})
	}
}
