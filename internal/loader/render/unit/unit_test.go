package unit_test

import (
	"slices"
	"testing"

	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/testkit/rendertest"
)

func TestFolded(t *testing.T) {
	files := rendertest.Pod("a/p.yaml", "p") + rendertest.Kustomization("a", "resources: [p.yaml, gone.yaml]")
	root := rendertest.Renderer(files, render.Options{}).Load([]string{"."}).Units[0]
	if got, want := slices.Sorted(root.Folded()), []string{"a/gone.yaml", "a/kustomization.yaml", "a/p.yaml"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
