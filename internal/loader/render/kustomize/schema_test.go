package kustomize_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/testkit/rendertest"
	"github.com/kpol-dev/kpol/internal/value"
)

// TestConcurrentBuilds is meant for the race detector too.
func TestConcurrentBuilds(t *testing.T) {
	const thing = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: t}, items: [name: %s]}\n"
	files := rendertest.Kustomization("base", "resources: [thing.yaml]") + "-- base/thing.yaml --\n" + fmt.Sprintf(thing, "old") +
		"-- .parts/patch.yaml --\n" + fmt.Sprintf(thing, "new") + `-- .parts/schema.json --
{"definitions": {"thing": {
  "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Thing"}],
  "properties": {"items": {"type": "array", "items": {"type": "object"},
    "x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}
`
	const patch = "patches: [path: ../.parts/patch.yaml]"
	forms := []struct{ text, items string }{
		{"namespace: n1", `[{"name":"old"}]`},
		{patch, `[{"name":"new"}]`},
		{"commonAnnotations: {a: b}", `[{"name":"old"}]`},
		{patch + "\nnamePrefix: p-", `[{"name":"new"}]`},
		{patch + "\nopenapi: {path: ../.parts/schema.json}", `[{"name":"new"},{"name":"old"}]`},
	}
	var want, roots []string
	for i := range 3 * len(forms) {
		root, form := fmt.Sprintf("root%02d", i), forms[i%len(forms)]
		roots = append(roots, rendertest.Kustomization(root, "resources: [../base]\n"+form.text))
		want = append(want, root+" "+form.items)
	}
	files += strings.Join(roots, "")
	for _, workers := range []int{8, 1} {
		result := rendertest.Renderer(files, render.Options{Workers: workers}).Load([]string{"."}).All()
		var got []string
		for _, o := range result.Objects {
			got = append(got, o.Root()+" "+value.JSON(o.Tree()["items"]))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%d workers, -want +got:\n%s\n%v", workers, diff, result.Diagnostics.Err())
		}
	}
}
