// Package kustomize builds kustomizations with kustomize's own library, and traces
// each field back to the file that set it. The library sees no kustomization as it
// was written, but only one whose references are local and exist, so it never
// downloads, clones or starts anything. It does print notices, to os.Stderr and to
// the standard logger, and has no option against that: the program must mute both.
package kustomize

import (
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// Renderer reads and builds each kustomization only once. It runs builds in
// parallel, but is not itself safe for concurrent use.
type Renderer struct {
	tree    *source.Tree
	workers int
	built   map[*Kustomization]*unit.Unit

	mu             sync.Mutex                // a running build may come upon a folder that is new
	kustomizations map[string]*Kustomization // by canonical folder; nil for a folder without one
}

// New returns a Renderer that reads from tree. With workers below 1 it uses every core.
func New(tree *source.Tree, workers int) *Renderer {
	return &Renderer{tree: tree, workers: workers, built: map[*Kustomization]*unit.Unit{}, kustomizations: map[string]*Kustomization{}}
}

// At returns the kustomization of a canonical folder, if it has one.
func (r *Renderer) At(dir string) (k *Kustomization, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k = r.read(dir)
	return k, k != nil
}

// Render returns each root as `kustomize build` gives it.
func (r *Renderer) Render(roots ...*Kustomization) []*unit.Unit {
	fresh := slices.DeleteFunc(slices.Clone(roots), func(k *Kustomization) bool { return r.built[k] != nil })
	builds := r.prepare(fresh)
	for i, b := range builds {
		r.built[fresh[i]] = b.unit
	}
	parallel.For(r.workers, len(builds), func(i int) {
		for _, doc := range builds[i].accept(builds[i].run()) {
			builds[i].add(doc)
		}
		builds[i] = nil // only its unit is still needed
	})
	units := make([]*unit.Unit, len(roots))
	for i, k := range roots {
		units[i] = r.built[k]
	}
	return units
}

// Draft is a finished build whose documents are still text, for a caller that edits them as Flux does.
type Draft struct {
	Unit *unit.Unit // with no objects until Add; the caller may rename it first

	build  *build
	output output
}

// Drafts builds each root anew.
func (r *Renderer) Drafts(roots ...*Kustomization) []*Draft {
	builds, drafts := r.prepare(roots), make([]*Draft, len(roots))
	parallel.For(r.workers, len(builds), func(i int) {
		drafts[i] = &Draft{Unit: builds[i].unit, output: builds[i].run(), build: builds[i]}
	})
	return drafts
}

// Documents returns what was built. If the build failed, it reports that in the unit instead.
func (d *Draft) Documents() []Document { return d.build.accept(d.output) }

// Add puts a document's objects into the unit, and returns the rendering that they share.
func (d *Draft) Add(doc Document) *kube.Rendering { return d.build.add(doc) }

// Lists reports whether a root lists or generates a certain object, which is much cheaper than building it.
func (r *Renderer) Lists(root *Kustomization, wanted func(*kube.Object) bool) bool {
	generates := func(kind, name string) bool { return wanted(&kube.Object{Key: kube.Key{Kind: kind, Name: name}}) }
	return root.some(func(k *Kustomization) bool {
		return slices.ContainsFunc(r.tree.Objects(k.resources...), func(file *loader.Result) bool { return slices.ContainsFunc(file.Objects, wanted) }) ||
			slices.ContainsFunc(k.spec.ConfigMapGenerator, func(g types.ConfigMapArgs) bool { return generates("ConfigMap", g.Name) }) ||
			slices.ContainsFunc(k.spec.SecretGenerator, func(g types.SecretArgs) bool { return generates("Secret", g.Name) })
	})
}

// ReadAhead parses the resource files of many roots at once, which spreads them over the workers.
func (r *Renderer) ReadAhead(roots []*Kustomization) {
	var files []string
	seen := map[*Kustomization]bool{}
	for _, root := range roots {
		root.visit(seen, func(k *Kustomization) { files = append(files, k.resources...) })
	}
	slices.Sort(files)
	r.tree.Objects(slices.Compact(files)...)
}
