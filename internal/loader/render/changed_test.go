package render_test

import (
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/testkit/rendertest"
)

func TestChangeAffects(t *testing.T) {
	files := rendertest.Pod("base/web.yaml", "web") + rendertest.Kustomization("base", "resources: [web.yaml]") + rendertest.Pod("lone.yaml", "lone") +
		rendertest.Kustomization("dev", "resources: [../base, gone.yaml]") + rendertest.Kustomization("prod", "resources: [../base]\nconfigMapGenerator: [{name: c, files: [app.conf]}]") +
		"-- prod/app.conf --\n" + rendertest.Chart("c", "c", "") + rendertest.Pod("apps/p.yaml", "p") + rendertest.Flux("ks.yaml", "a", "path: apps")
	for path, want := range map[string]string{
		"./base/web.yaml": "dev prod", "prod/app.conf": "prod", "dev/gone.yaml": "dev", "lone.yaml": "lone.yaml", "README.md": "",
		"c/templates/deleted.yaml": "c", "ks.yaml": "ks.yaml apps", "apps": "apps",
	} {
		r := rendertest.Renderer(files, render.Options{})
		var got []string
		for _, unit := range r.Load([]string{"."}).Units {
			if r.Change([]string{path}).Affects(unit) {
				got = append(got, unit.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s affects %v, want %s", path, got, want)
		}
	}
}

func TestChangeTouchesAndDeletes(t *testing.T) {
	r := rendertest.Renderer(rendertest.Pod("policies/p.yaml", "p")+rendertest.Pod("apps/p.yaml", "p"), render.Options{})
	for _, tt := range []struct {
		path             string
		touches, deletes bool
	}{
		{"policies/p.yaml", true, false},
		{"policies/gone.json", true, true},
		{"policies/gone.md", true, false},
		{"policies-old/gone.yaml", false, false},
		{"apps/p.yaml", false, false},
		{".", true, false},
		{"kustomization.yaml", true, false},
	} {
		change, policies := r.Change([]string{tt.path}), []string{"policies"}
		if touches, deletes := change.Touches(policies), change.Deletes(policies); touches != tt.touches || deletes != tt.deletes {
			t.Errorf("%s: touches %v and deletes %v, want %v and %v", tt.path, touches, deletes, tt.touches, tt.deletes)
		}
	}
}
