package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/pflag"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/value"
)

// renderFlags say how folders are walked and charts rendered.
type renderFlags struct {
	exclude, helmValues, helmSet []string
}

func (f *renderFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.exclude, "exclude", nil, "leave out the files and folders that match `GLOB` (repeats)")
	flags.StringSliceVar(&f.helmValues, "helm-values", nil, "render every chart with the values in `FILE` (repeats)")
	flags.StringArrayVar(&f.helmSet, "helm-set", nil, "render every chart with `KEY=VALUE`, as helm's --set does (repeats)")
}

// repository is what -p and -r would deploy.
type repository struct {
	renderer                 *render.Renderer
	policySide, resourceSide *render.Result
	paths                    []string // of the resources
}

func (f *inputFlags) render(files *loader.Loader, now time.Time) (repository, error) {
	for _, glob := range f.exclude {
		if !doublestar.ValidatePattern(filepath.ToSlash(glob)) {
			return repository{}, fmt.Errorf("--exclude %q is not a glob; is a bracket or brace left open?", glob)
		}
	}
	renderer := render.New(files, render.Options{
		Exclude: f.exclude, HelmValues: f.helmValues, HelmSet: f.helmSet, Namespace: f.namespace, Now: now, Workers: f.workers,
	})
	return repository{renderer, renderer.Load(slices.Concat(f.policies, f.exceptions)), renderer.Load(f.resources), f.resources}, nil
}

// describe says what was rendered, a line for each kind of root.
func (r repository) describe() []string {
	if r.renderer == nil {
		return nil
	}
	units := slices.Concat(r.policySide.Units, r.resourceSide.Units)
	var lines []string
	unset := map[string]bool{}
	for _, kind := range []render.Kind{render.Kustomization, render.Chart, render.Flux} {
		roots, files, objects := map[string]bool{}, map[string]bool{}, 0
		for _, unit := range units {
			if unit.Kind != kind || roots[unit.Name] || len(unit.Objects) == 0 {
				continue
			}
			roots[unit.Name], objects = true, objects+len(unit.Objects)
			for file := range unit.Folded() {
				files[file] = true
			}
			for _, o := range unit.Objects {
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

// narrow keeps the manifests that a commit affects, and stores the others for lookups to
// find. It reports whether it did: a change to the policies or to settings affects all.
func (in *inputs) narrow(c *cluster.Cluster, paths []string, f *inputFlags, settings ...string) bool {
	change := in.renderer.Change(paths)
	settings = slices.Concat(settings, f.state, f.params, f.targets, []string{f.valuesFile, f.userFile, f.contextFile, f.configFile})
	if change.Touches(settings) || change.Deletes(slices.Concat(f.policies, f.exceptions)) || in.changesPolicies(change) {
		in.notes = append(in.notes, "changed: a policy or a setting, so everything is judged")
		return false
	}

	affected, foreign := map[*kube.Object]bool{}, map[*diag.Diagnostic]bool{}
	for _, problem := range in.resourceSide.All().Diagnostics {
		foreign[problem] = problem.Code != diag.CodeInput && !change.Touches([]string{problem.Pos.Locate().File})
	}
	in.resourceSide.Units = slices.DeleteFunc(in.resourceSide.Units, func(u *render.Unit) bool { return !change.Affects(u) })
	in.skipped = slices.DeleteFunc(in.skipped, func(s loader.Skip) bool { return !change.Touches([]string{s.Path}) })
	for _, unit := range slices.Concat(in.policySide.Units, in.resourceSide.Units) {
		for _, problem := range unit.Diagnostics {
			foreign[problem] = false
		}
	}
	in.problems = slices.DeleteFunc(in.problems, func(d *diag.Diagnostic) bool { return foreign[d] })

	judged := map[kube.Key]bool{}
	for _, o := range in.resourceSide.All().Objects {
		affected[o], judged[c.Place(o).Key] = true, true
	}
	// A stored copy of an affected object would make it an UPDATE.
	c.Seed(kube.Filter(in.manifests, func(o *kube.Object) bool { return !judged[c.Place(o).Key] }))
	all := len(in.manifests)
	in.manifests = kube.Filter(in.manifests, func(o *kube.Object) bool { return affected[o] })
	in.notes = append(in.notes, fmt.Sprintf("changed: %s, affecting %d of %s",
		diag.Count(len(paths), "path", "paths"), len(in.manifests), diag.Count(all, "object", "objects")))
	return true
}

// changesPolicies reports whether a commit affects a policy, an exception, or what lies beside the policies for them to read.
func (in *inputs) changesPolicies(change *render.Change) bool {
	manifests := map[string]bool{}
	for _, unit := range in.resourceSide.Units {
		if manifests[unit.Name] = true; slices.ContainsFunc(unit.Objects, policydoc.IsCompanion) && change.Affects(unit) {
			return true
		}
	}
	return slices.ContainsFunc(in.policySide.Units, func(u *render.Unit) bool {
		return change.Affects(u) && (!manifests[u.Name] || slices.ContainsFunc(u.Objects, policydoc.Is))
	})
}
