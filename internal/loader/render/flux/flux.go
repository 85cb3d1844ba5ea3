// Package flux follows Flux Kustomizations, and builds their paths as Flux's
// kustomize-controller would: with their edits, and with variables substituted.
// It follows only paths in this repository.
package flux

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/kustomize"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

const group = "kustomize.toolkit.fluxcd.io"

// isFlux is false for an object dumped from a cluster, whose path is not in this repository.
func isFlux(o *kube.Object) bool {
	return o.Group == group && o.Kind == "Kustomization" && value.MapAt(o.Tree(), "metadata")["uid"] == nil
}

// Options say which files a path holds.
type Options struct {
	Exclude []string // globs
	// Survey walks a canonical folder that has no kustomization.
	Survey func(dir string) (files []*unit.Unit, kustomizations []*kustomize.Kustomization)
}

// Renderer builds each form of a path only once. It is not safe for concurrent use.
type Renderer struct {
	tree      *source.Tree
	kustomize *kustomize.Renderer
	opts      Options

	followed map[string]map[string]*build // by the folder and its edits, and then by the variables
	names    map[string]bool              // of the builds that alter their path
}

// New returns a Renderer that has built nothing yet.
func New(tree *source.Tree, builder *kustomize.Renderer, opts Options) *Renderer {
	return &Renderer{tree: tree, kustomize: builder, opts: opts, followed: map[string]map[string]*build{}, names: map[string]bool{}}
}

// deployment is all that Flux deploys, starting from the Kustomizations of one unit.
type deployment struct {
	entry   *unit.Unit
	units   []*unit.Unit
	covered map[string]bool // the canonical files that its builds read
	leftOut loader.Result
}

// Deployments are those of a walk, of which none is part of another.
type Deployments struct {
	renderer *Renderer
	plain    []*unit.Unit // files and charts
	roots    []*kustomize.Kustomization
	all      []*deployment
	tried    []*unit.Unit
	holders  map[kube.Key][]*unit.Unit
}

// Follow finds where Flux starts. A Kustomization that another one deploys
// counts only in that form, which may be patched, and not as it is written.
func (r *Renderer) Follow(plain []*unit.Unit, roots []*kustomize.Kustomization) *Deployments {
	d := &Deployments{renderer: r, plain: plain, roots: roots, holders: map[kube.Key][]*unit.Unit{}}
	r.kustomize.ReadAhead(roots)
	// A deployment that another replaces may have covered what that one does not.
	for tried := -1; tried < len(d.tried); {
		tried = len(d.tried)
		for _, u := range plain {
			if u.Definition != loader.StdinName && !d.Covers(u.Definition) {
				d.start(u)
			}
		}
		for _, k := range roots {
			if !d.Covers(k.File) && r.kustomize.Lists(k, isFlux) {
				d.start(r.kustomize.Render(k)[0])
			}
		}
	}
	return d
}

func (d *Deployments) start(entry *unit.Unit) {
	if !slices.ContainsFunc(entry.Objects, isFlux) || slices.Contains(d.tried, entry) {
		return
	}
	d.tried = append(d.tried, entry)
	next := &deployment{entry: entry, covered: map[string]bool{}}
	for level := []*unit.Unit{entry}; len(level) > 0; {
		level = d.descend(next, level)
	}
	d.all = slices.DeleteFunc(d.all, func(earlier *deployment) bool { return next.covered[earlier.entry.Definition] })
	d.all = append(d.all, next)
}

// maxBuilds ends a Kustomization that deploys ever new forms of itself.
const maxBuilds = 5000

// descend follows the Kustomizations of some units, and returns the units that are new.
func (d *Deployments) descend(from *deployment, parents []*unit.Unit) []*unit.Unit {
	var syncs []*syncing
	for _, parent := range parents {
		for _, o := range parent.Objects {
			if !isFlux(o) {
				continue
			}
			if len(from.units) >= maxBuilds {
				from.leftOut.Diagnostics.Errorf(o.Pos(), unit.CodeRender, "Flux Kustomizations lead to more than the limit of 5,000 builds")
				return nil
			}
			if s, followed := d.newSync(from, parent, o); followed {
				syncs = append(syncs, s)
			}
		}
	}
	// One that needs no ConfigMap or Secret may deploy those of its siblings.
	slices.SortStableFunc(syncs, func(a, b *syncing) int { return len(a.sources()) - len(b.sources()) })
	d.renderer.draft(syncs)
	var fresh []*unit.Unit
	for _, s := range syncs {
		if u := s.render(); !slices.Contains(from.units, u) {
			from.units, fresh = append(from.units, u), append(fresh, u)
		}
	}
	return fresh
}

// lookup returns the object that a Kustomization refers to, with its unit: from
// its own deployment if that has one, and else the nearest in the rest of the walk.
func (d *Deployments) lookup(from *deployment, user *kube.Object, kind, namespace, name string) (found *kube.Object, in *unit.Unit) {
	nearest := -1
	search := func(units ...*unit.Unit) {
		for _, u := range units {
			for _, o := range u.Objects {
				if o.Kind != kind || o.Name != name || o.Namespace != namespace && o.Namespace != "" && namespace != "" {
					continue
				}
				if shared := sharedPrefix(o.Source.File, user.Source.File); shared > nearest {
					found, in, nearest = o, u, shared
				}
			}
		}
	}
	if search(append([]*unit.Unit{from.entry}, from.units...)...); found != nil {
		return found, in
	}
	search(d.plain...)
	search(d.rootsWith(kube.Key{Kind: kind, Name: name})...)
	return found, in
}

// rootsWith builds the roots that may hold an object, whose name may have grown a prefix or suffix.
func (d *Deployments) rootsWith(key kube.Key) []*unit.Unit {
	if _, known := d.holders[key]; !known {
		builder := d.renderer.kustomize
		mayBe := func(o *kube.Object) bool { return o.Kind == key.Kind && strings.Contains(key.Name, o.Name) }
		d.holders[key] = builder.Render(slices.DeleteFunc(slices.Clone(d.roots), func(k *kustomize.Kustomization) bool { return !builder.Lists(k, mayBe) })...)
	}
	return d.holders[key]
}

func sharedPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// Covers reports whether Flux deploys a canonical file, which then must not be judged as it is.
func (d *Deployments) Covers(file string) bool {
	return slices.ContainsFunc(d.all, func(one *deployment) bool { return one.covered[file] })
}

// Units returns the builds of all paths.
func (d *Deployments) Units() []*unit.Unit {
	var units []*unit.Unit
	for _, one := range d.all {
		for _, u := range one.units {
			if !slices.Contains(units, u) {
				units = append(units, u)
			}
		}
	}
	return units
}

// LeftOut returns why some Kustomizations were not followed.
func (d *Deployments) LeftOut() *loader.Result {
	result := &loader.Result{}
	for _, one := range d.all {
		result.Join(&one.leftOut)
	}
	return result
}
