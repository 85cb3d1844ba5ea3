// Package render reads a repository as it would be deployed: it builds
// kustomizations, renders charts and follows Flux Kustomizations. It reads only
// through loader.Files, starts no program and opens no connection. What it cannot
// render is an error that hides nothing else.
package render

import (
	"io/fs"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
)

// The codes of this package's diagnostics.
const (
	CodeRemote diag.Code = "remote" // a reference that would have to be fetched
	CodeRender diag.Code = "render" // a kustomization, chart or Flux path that does not build
)

// Options say how to render.
type Options struct {
	Exclude    []string // globs
	HelmValues []string // files
	HelmSet    []string // assignments, as for helm's --set
	Namespace  string   // of every release
	Now        time.Time
	Workers    int
}

// Kind says how a Unit came about.
type Kind string

// The kinds.
const (
	File          Kind = "file"
	Kustomization Kind = "kustomization"
	Chart         Kind = "chart"
	Flux          Kind = "Flux path"
)

// Unit is a plain file or a rendered root, with what it holds.
type Unit struct {
	Kind Kind
	Name string // the file, or the Root of its objects' sources
	Path string // the file or folder
	loader.Result

	file    string          // the canonical file that defines it
	reads   map[string]bool // canonical files that shaped it, or would if they existed
	folders []string        // canonical folders of which any file may shape it
	own     map[string]bool // of a Flux build: those of reads that it is made of, without what led to it
}

// Folded returns the canonical files that were read to render the unit.
func (u *Unit) Folded() iter.Seq[string] { return maps.Keys(u.reads) }

// Result is what some paths would deploy.
type Result struct {
	Units []*Unit
	// Walk holds what belongs to no unit: paths that were skipped or cannot be read.
	Walk loader.Result
}

// All returns the content of the walk and of every unit.
func (r *Result) All() *loader.Result {
	all := &loader.Result{}
	all.Join(&r.Walk)
	for _, unit := range r.Units {
		all.Join(&unit.Result)
	}
	return all
}

// Renderer renders each root only once, however many calls reach it: those
// calls get the very same objects. It is not safe for concurrent use.
type Renderer struct {
	loader   *loader.Loader
	files    loader.Files
	opts     Options
	workDir  string // canonical
	absolute bool   // the current paths were all typed so, and findings follow suit

	kustomizations map[string]*kustomization // by canonical folder; nil for a folder without one
	built, charts  map[string]*Unit          // by canonical folder
	followed       map[string]*Unit          // by all that shapes a Flux build
	names          map[string]bool           // of the Flux builds that alter their path
}

// New returns a Renderer that reads through l.
func New(l *loader.Loader, opts Options) *Renderer {
	return &Renderer{
		loader: l, files: l.Files(), opts: opts, workDir: l.Files().Canonical("."),
		kustomizations: map[string]*kustomization{}, built: map[string]*Unit{}, charts: map[string]*Unit{},
		followed: map[string]*Unit{}, names: map[string]bool{},
	}
}

// Load walks files, folders and "-", and renders what it meets.
func (r *Renderer) Load(paths []string) *Result {
	r.absolute = !slices.ContainsFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
	found, result := r.survey(paths)
	roots := r.roots(found.kustomizations, paths)
	folded := map[string]bool{}
	for _, k := range found.kustomizations {
		k.collectReads(folded)
	}

	plain := slices.DeleteFunc(found.files, func(in loader.Input) bool { return folded[in.Canonical] })
	units := make([]*Unit, 0, len(plain))
	for i, read := range r.loader.Read(plain) {
		units = append(units, &Unit{Kind: File, Name: plain[i].Path, Path: plain[i].Path, Result: *read, file: plain[i].Canonical})
	}
	if len(found.charts) == 0 { // a chart would report a values file that is missing
		_, values := r.loader.Walk(r.opts.HelmValues, loader.Filter{})
		result.Walk.Diagnostics.Join(values.Diagnostics)
	}
	units = append(units, r.renderCharts(found.charts)...)

	flux := r.followFlux(units, roots)
	units = slices.DeleteFunc(units, func(u *Unit) bool { return u.Kind == File && flux.covers(u.file) })
	for _, k := range roots {
		if !flux.covers(k.file) {
			units = append(units, r.build(k))
		}
	}
	result.Units = dropFolded(append(units, flux.units()...))
	result.Walk.Join(flux.leftOut())
	result.noteLeftOut(found.kustomizations)
	return result
}

// survey is what a walk found.
type survey struct {
	files          []loader.Input
	kustomizations []*kustomization
	charts         []string // canonical folders
}

func (r *Renderer) survey(paths []string) (survey, *Result) {
	var found survey
	inputs, walk := r.loader.Walk(paths, loader.Filter{
		Exclude: r.opts.Exclude, GitIgnore: true,
		Enter: func(dir loader.Input, entries []fs.DirEntry) bool {
			isChart := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == chartFile })
			if isChart {
				found.charts = append(found.charts, dir.Canonical)
			}
			return !isChart
		},
	})
	found.files = slices.DeleteFunc(inputs, func(in loader.Input) bool {
		if filepath.Base(in.Path) == chartFile {
			found.charts = append(found.charts, r.files.Canonical(filepath.Dir(in.Path)))
			return true
		}
		if !isKustomizationName(in.Path) {
			return false
		}
		k := r.kustomization(r.files.Canonical(filepath.Dir(in.Path)))
		if k != nil && !slices.Contains(found.kustomizations, k) {
			found.kustomizations = append(found.kustomizations, k)
		}
		return k != nil
	})
	return found, &Result{Walk: *walk}
}

// roots returns the kustomizations that were named or that no other one uses.
func (r *Renderer) roots(all []*kustomization, paths []string) []*kustomization {
	if len(all) == 0 {
		return nil
	}
	named, used, reached := map[string]bool{}, map[*kustomization]bool{}, map[*kustomization]bool{}
	for _, path := range paths {
		named[r.files.Canonical(path)] = true
	}
	for _, k := range all {
		for _, sub := range k.uses() {
			sub.visit(used, nil)
		}
	}
	var roots []*kustomization
	take := func(k *kustomization) {
		if k.visit(reached, nil); !k.isComponent() {
			roots = append(roots, k)
		}
	}
	for _, k := range all {
		if !used[k] || named[k.dir] || named[k.file] {
			take(k)
		}
	}
	for _, k := range all {
		if !reached[k] { // it is in a cycle, which building it reports
			take(k)
		}
	}
	return roots
}

// dropFolded removes the files that only a build revealed to be part of a root, such as a transformer's patch.
func dropFolded(units []*Unit) []*Unit {
	read := map[string]bool{}
	for _, unit := range units {
		for file := range unit.reads {
			read[file] = read[file] || unit.Kind == Kustomization
		}
	}
	return slices.DeleteFunc(units, func(u *Unit) bool { return u.Kind == File && read[u.file] })
}

// noteLeftOut lists what will be deployed, or was meant to be, and is not in the result.
func (r *Result) noteLeftOut(kustomizations []*kustomization) {
	for _, k := range kustomizations {
		if k.isComponent() && !slices.ContainsFunc(r.Units, func(u *Unit) bool { return u.reads[k.file] }) {
			r.Walk.Skipped = append(r.Walk.Skipped, loader.Skip{Path: filepath.Dir(k.source.File), Reason: "Component that no root uses"})
		}
	}
	for _, unit := range r.Units {
		for _, o := range unit.Objects {
			if deploysFromElsewhere(o) {
				r.Walk.Skipped = append(r.Walk.Skipped, loader.Skip{Path: o.String(), Reason: notRendered})
			}
		}
	}
}

const notRendered = "not rendered: the object is judged, but not what it deploys"

func deploysFromElsewhere(o *kube.Object) bool {
	switch o.Group {
	case "helm.toolkit.fluxcd.io":
		return o.Kind == "HelmRelease"
	case "argoproj.io":
		return o.Kind == "Application" || o.Kind == "ApplicationSet"
	}
	return false
}

// display returns the name under which findings show a canonical path.
func (r *Renderer) display(canonical string) string {
	if relative, err := filepath.Rel(r.workDir, canonical); err == nil && !r.absolute {
		return relative
	}
	return canonical
}

// read returns the objects of one file, as written.
func (r *Renderer) read(canonical string) *loader.Result {
	return r.loader.Read([]loader.Input{{Path: r.display(canonical), Canonical: canonical, Named: true}})[0]
}

func (r *Renderer) isDir(name string) bool {
	info, err := r.files.Stat(name)
	return err == nil && info.IsDir()
}

// within reports whether a path is dir or lies below it.
func within(dir, name string) bool {
	rest, ok := strings.CutPrefix(filepath.ToSlash(name), strings.TrimSuffix(filepath.ToSlash(dir), "/"))
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}
