package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestLayers holds the packages to the order in docs/architecture.md: each may
// import only from its own layer and from those before it.
func TestLayers(t *testing.T) {
	layers := [][]string{
		{"value", "diag", "parallel", "kube"},
		{"engine", "loader"},
		{"outcome", "report"},
		{"cluster"},
	}
	layerOf := func(path string) int {
		top, _, _ := strings.Cut(path, "/")
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, top) }); i >= 0 {
			return i
		}
		return len(layers)
	}
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../../internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	const prefix = "github.com/kpol-dev/kpol/internal/"
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], prefix)
		for _, path := range paths[1:] {
			if to, own := strings.CutPrefix(path, prefix); own && layerOf(to) > layerOf(from) {
				t.Errorf("%s imports %s, which lies in a later layer", from, to)
			}
			if strings.HasPrefix(from, "engine") && (path == "os" || path == "os/exec") {
				t.Errorf("%s imports %s, but the engine does no I/O", from, path)
			}
		}
	}
}
