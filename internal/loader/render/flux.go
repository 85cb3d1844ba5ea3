package render

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

const fluxGroup = "kustomize.toolkit.fluxcd.io"

// isFlux is false for an object dumped from a cluster, whose path is not in this repository.
func isFlux(o *kube.Object) bool {
	return o.Group == fluxGroup && o.Kind == "Kustomization" && value.MapAt(o.Tree(), "metadata")["uid"] == nil
}

// deployment is all that Flux deploys, starting from the Kustomizations of one unit.
type deployment struct {
	entry   *Unit
	units   []*Unit
	covered map[string]bool // the canonical files that its builds read
	leftOut loader.Result
}

// deployments are those of a walk, of which none is part of another.
type deployments struct {
	*Renderer
	plain   []*Unit // files and charts
	roots   []*kustomization
	all     []*deployment
	tried   []*Unit
	holders map[kube.Key][]*Unit
}

// followFlux finds where Flux starts. A Kustomization that another one deploys
// counts only in that form, which may be patched, and not as it is written.
func (r *Renderer) followFlux(plain []*Unit, roots []*kustomization) *deployments {
	d := &deployments{Renderer: r, plain: plain, roots: roots, holders: map[kube.Key][]*Unit{}}
	// A deployment that another replaces may have covered what that one does not.
	for tried := -1; tried < len(d.tried); {
		tried = len(d.tried)
		for _, unit := range plain {
			if unit.file != loader.StdinName && !d.covers(unit.file) {
				d.start(unit)
			}
		}
		for _, k := range roots {
			if !d.covers(k.file) && r.lists(k, isFlux) {
				d.start(r.build(k))
			}
		}
	}
	return d
}

// lists reports whether a root lists or generates a certain object, which is much cheaper than building it.
func (r *Renderer) lists(root *kustomization, wanted func(*kube.Object) bool) (found bool) {
	root.each(func(k *kustomization) {
		for _, file := range k.resources {
			found = found || slices.ContainsFunc(r.read(file).Objects, wanted)
		}
		for _, generator := range k.spec.ConfigMapGenerator {
			found = found || wanted(&kube.Object{Key: kube.Key{Kind: "ConfigMap", Name: generator.Name}})
		}
		for _, generator := range k.spec.SecretGenerator {
			found = found || wanted(&kube.Object{Key: kube.Key{Kind: "Secret", Name: generator.Name}})
		}
	})
	return found
}

func (d *deployments) start(entry *Unit) {
	if !slices.ContainsFunc(entry.Objects, isFlux) || slices.Contains(d.tried, entry) {
		return
	}
	d.tried = append(d.tried, entry)
	next := &deployment{entry: entry, covered: map[string]bool{}}
	for level := []*Unit{entry}; len(level) > 0; {
		level = d.descend(next, level)
	}
	d.all = slices.DeleteFunc(d.all, func(earlier *deployment) bool { return next.covered[earlier.entry.file] })
	d.all = append(d.all, next)
}

// maxFluxBuilds ends a Kustomization that deploys ever new forms of itself.
const maxFluxBuilds = 5000

// descend follows the Kustomizations of some units, and returns the units that are new.
func (d *deployments) descend(from *deployment, parents []*Unit) []*Unit {
	var syncs []*fluxSync
	for _, parent := range parents {
		for _, o := range parent.Objects {
			if !isFlux(o) {
				continue
			}
			if len(from.units) >= maxFluxBuilds {
				from.leftOut.Diagnostics.Errorf(o.Pos(), CodeRender, "Flux Kustomizations lead to more than the limit of 5,000 builds")
				return nil
			}
			if s := d.newSync(from, parent, o); s != nil {
				syncs = append(syncs, s)
			}
		}
	}
	// One that needs no ConfigMap or Secret may deploy those of its siblings.
	slices.SortStableFunc(syncs, func(a, b *fluxSync) int { return len(a.sources()) - len(b.sources()) })
	var fresh []*Unit
	for _, s := range syncs {
		if unit := s.render(); !slices.Contains(from.units, unit) {
			from.units, fresh = append(from.units, unit), append(fresh, unit)
		}
	}
	return fresh
}

// lookup returns the object that a Kustomization refers to, with its unit: from
// its own deployment if that has one, and else the nearest in the rest of the walk.
func (d *deployments) lookup(from *deployment, user *kube.Object, kind, namespace, name string) (found *kube.Object, in *Unit) {
	nearest := -1
	search := func(units ...*Unit) {
		for _, unit := range units {
			for _, o := range unit.Objects {
				if o.Kind != kind || o.Name != name || o.Namespace != namespace && o.Namespace != "" && namespace != "" {
					continue
				}
				if shared := sharedPrefix(o.Source.File, user.Source.File); shared > nearest {
					found, in, nearest = o, unit, shared
				}
			}
		}
	}
	if search(append([]*Unit{from.entry}, from.units...)...); found != nil {
		return found, in
	}
	search(d.plain...)
	search(d.rootsWith(kube.Key{Kind: kind, Name: name})...)
	return found, in
}

// rootsWith builds the roots that may hold an object, whose name may have grown a prefix or suffix.
func (d *deployments) rootsWith(key kube.Key) []*Unit {
	if _, known := d.holders[key]; !known {
		d.holders[key] = nil
		for _, k := range d.roots {
			if d.lists(k, func(o *kube.Object) bool { return o.Kind == key.Kind && strings.Contains(key.Name, o.Name) }) {
				d.holders[key] = append(d.holders[key], d.build(k))
			}
		}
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

// covers reports whether Flux deploys a canonical file, which then must not be judged as it is.
func (d *deployments) covers(file string) bool {
	return slices.ContainsFunc(d.all, func(one *deployment) bool { return one.covered[file] })
}

func (d *deployments) units() []*Unit {
	var units []*Unit
	for _, one := range d.all {
		for _, unit := range one.units {
			if !slices.Contains(units, unit) {
				units = append(units, unit)
			}
		}
	}
	return units
}

func (d *deployments) leftOut() *loader.Result {
	result := &loader.Result{}
	for _, one := range d.all {
		result.Join(&one.leftOut)
	}
	return result
}
