// Package render reads a repository as it would be deployed: it builds
// kustomizations, renders charts and follows Flux Kustomizations. It reads only
// through loader.Files, starts no program and opens no connection. What it cannot
// render is an error that hides nothing else.
package render

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/flux"
	"github.com/kpol-dev/kpol/internal/loader/render/helm"
	"github.com/kpol-dev/kpol/internal/loader/render/kustomize"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
)

// Options say how to render.
type Options struct {
	Exclude    []string // globs
	HelmValues []string // files
	HelmSet    []string // assignments, as for helm's --set
	Namespace  string   // of every release
	Now        time.Time
	Workers    int
	Sources    source.Resolver // nil if no remote source is at hand
}

// Result is what some paths would deploy.
type Result struct {
	Units []*unit.Unit
	// Walk holds what belongs to no unit: paths that were skipped or cannot be read.
	Walk loader.Result
}

// All returns the content of the walk and of every unit.
func (r *Result) All() *loader.Result {
	all := &loader.Result{}
	all.Join(&r.Walk)
	for _, u := range r.Units {
		all.Join(&u.Result)
	}
	return all
}

// Renderer renders each root only once, however many calls reach it: those
// calls get the very same objects. It is not safe for concurrent use.
type Renderer struct {
	loader *loader.Loader
	tree   *source.Tree
	opts   Options

	kustomize *kustomize.Renderer
	helm      *helm.Renderer
	flux      *flux.Renderer
}

// New returns a Renderer that reads through l.
func New(l *loader.Loader, opts Options) *Renderer {
	if opts.Sources == nil {
		opts.Sources = source.Offline{}
	}
	r := &Renderer{loader: l, tree: source.NewTree(l, opts.Sources), opts: opts}
	r.kustomize = kustomize.New(r.tree, opts.Workers)
	r.helm = helm.New(r.tree, helm.Options{Values: opts.HelmValues, Set: opts.HelmSet, Namespace: opts.Namespace, Now: opts.Now, Workers: opts.Workers})
	r.flux = flux.New(r.tree, r.kustomize, flux.Options{Exclude: opts.Exclude, Survey: r.surveyFolder})
	return r
}

// Load walks files, folders and "-", and renders what it meets.
func (r *Renderer) Load(paths []string) *Result {
	r.tree.NameLike(paths)
	found := r.survey(paths)
	result := &Result{Walk: *found.leftOut}
	roots := r.roots(found.kustomizations, paths)
	folded := map[string]bool{}
	for _, k := range found.kustomizations {
		k.CollectReads(folded)
	}

	units := r.readFiles(slices.DeleteFunc(found.files, func(in loader.Input) bool { return folded[in.Canonical] }))
	if len(found.charts) == 0 { // a chart would report a values file that is missing
		_, values := r.loader.Walk(r.opts.HelmValues, loader.Filter{})
		result.Walk.Diagnostics.Join(values.Diagnostics)
	}
	units = append(units, r.helm.Render(found.charts)...)

	deployed := r.flux.Follow(units, roots)
	units = slices.DeleteFunc(units, func(u *unit.Unit) bool { return u.Kind == unit.File && deployed.Covers(u.Definition) })
	roots = slices.DeleteFunc(roots, func(k *kustomize.Kustomization) bool { return deployed.Covers(k.File) })
	result.Units = dropFolded(slices.Concat(units, r.kustomize.Render(roots...), deployed.Units()))
	result.Walk.Join(deployed.LeftOut())
	result.noteLeftOut(found.kustomizations)
	return result
}

// dropFolded removes the files that only a build revealed to be part of a root, such as a transformer's patch.
func dropFolded(units []*unit.Unit) []*unit.Unit {
	read := map[string]bool{}
	for _, u := range units {
		for file := range u.Reads {
			read[file] = read[file] || u.Kind == unit.Kustomization
		}
	}
	return slices.DeleteFunc(units, func(u *unit.Unit) bool { return u.Kind == unit.File && read[u.Definition] })
}

// noteLeftOut lists what will be deployed, or was meant to be, and is not in the result.
func (r *Result) noteLeftOut(kustomizations []*kustomize.Kustomization) {
	for _, k := range kustomizations {
		if k.IsComponent() && !slices.ContainsFunc(r.Units, func(u *unit.Unit) bool { return u.Reads[k.File] }) {
			r.Walk.Skipped = append(r.Walk.Skipped, loader.Skip{Path: filepath.Dir(k.ShownFile()), Reason: "Component that no root uses"})
		}
	}
	for _, u := range r.Units {
		for _, o := range u.Objects {
			if deploysFromElsewhere(o) {
				r.Walk.Skipped = append(r.Walk.Skipped, loader.Skip{Path: o.String(), Reason: unit.NotRendered})
			}
		}
	}
}

func deploysFromElsewhere(o *kube.Object) bool {
	switch o.Group {
	case "helm.toolkit.fluxcd.io":
		return o.Kind == "HelmRelease"
	case "argoproj.io":
		return o.Kind == "Application" || o.Kind == "ApplicationSet"
	}
	return false
}
