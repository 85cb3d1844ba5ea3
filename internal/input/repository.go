package input

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

// Repository is what the sources would deploy, root by root.
type Repository struct {
	*render.Renderer
	Policies  *render.Result // with the exceptions
	Resources *render.Result
}

// Render is the first half of Load, for a command that needs the roots and no cluster.
func Render(runtime Runtime, sources Sources) (*Repository, error) {
	return newRepository(runtime.newLoader(nil), runtime, sources)
}

func newRepository(files *loader.Loader, runtime Runtime, s Sources) (*Repository, error) {
	for _, glob := range s.Exclude {
		if !doublestar.ValidatePattern(filepath.ToSlash(glob)) {
			return nil, fmt.Errorf("--exclude %q is not a glob; is a bracket or brace left open?", glob)
		}
	}
	renderer := render.New(files, render.Options{
		Exclude: s.Exclude, HelmValues: s.HelmValues, HelmSet: s.HelmSet, Namespace: s.Namespace, Now: runtime.Now, Workers: runtime.Workers,
	})
	return &Repository{renderer, renderer.Load(slices.Concat(s.Policies, s.Exceptions)), renderer.Load(s.Resources)}, nil
}

// Describe says what was rendered, a line for each kind of root.
func (r *Repository) Describe() []string {
	units := slices.Concat(r.Policies.Units, r.Resources.Units)
	var lines []string
	unset := map[string]bool{}
	for _, kind := range []unit.Kind{unit.Kustomization, unit.Chart, unit.Flux} {
		roots, files, objects := map[string]bool{}, map[string]bool{}, 0
		for _, u := range units {
			if u.Kind != kind || roots[u.Name] || len(u.Objects) == 0 {
				continue
			}
			roots[u.Name], objects = true, objects+len(u.Objects)
			for file := range u.Folded() {
				files[file] = true
			}
			for _, o := range u.Objects {
				for _, name := range o.Substitution().Unset {
					unset[name] = true
				}
			}
		}
		if len(roots) > 0 {
			lines = append(lines, fmt.Sprintf("rendered %s (%s into %s): %s", diag.Count(len(roots), string(kind), string(kind)+"s"),
				diag.Count(len(files), "file", "files"), diag.Count(objects, "object", "objects"), diag.Abridge(value.Keys(roots))))
		}
	}
	if len(unset) > 0 {
		lines = append(lines, fmt.Sprintf("left %s without a value as written: %s",
			diag.Count(len(unset), "Flux variable", "Flux variables"), diag.Abridge(value.Keys(unset))))
	}
	return lines
}
