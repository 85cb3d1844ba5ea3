package flux

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/loader/render/kustomize"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

// build is one form of a path.
type build struct {
	unit *unit.Unit
	own  map[string]bool // the canonical files that it is made of, without those that led to it
}

// draft runs kustomize for siblings at once, as far as their paths and edits are new. Only their variables depend on each other.
func (r *Renderer) draft(siblings []*syncing) {
	var fresh []*syncing
	var roots []*kustomize.Kustomization
	for _, s := range siblings {
		s.readChange()
		if form := s.form(); r.followed[form] == nil {
			r.followed[form] = map[string]*build{}
			fresh, roots = append(fresh, s), append(roots, s.root())
		}
	}
	for i, draft := range r.kustomize.Drafts(roots...) {
		fresh[i].ahead = draft
	}
}

func (s *syncing) readChange() {
	if err := json.Unmarshal([]byte(value.JSON(s.spec)), &s.change); err != nil {
		s.from.leftOut.Diagnostics.Errorf(s.object.Pos().Field("spec"), unit.CodeRender, "%s has a field of the wrong type: %v", s.object, err)
	}
}

// form is the same for Kustomizations that build the same, but for their variables.
func (s *syncing) form() string { return s.dir + value.JSON(s.change) }

// render builds the path as Flux would. Kustomizations that would build the same share one unit.
func (s *syncing) render() *unit.Unit {
	vars := s.variables()
	builds, key := s.followed[s.form()], value.JSON([]any{vars.values, vars.active})
	if builds[key] == nil {
		builds[key] = s.build(vars)
	}
	b := builds[key]
	maps.Copy(s.from.covered, b.own)
	s.dependOn(b.unit, s.parent, s.object)
	for o, holder := range vars.sources {
		s.dependOn(b.unit, holder, o)
	}
	return b.unit
}

func (s *syncing) build(vars *variables) *build {
	name := s.tree.Display(s.dir)
	if vars.active || value.JSON(s.change) != value.JSON(alteration{}) {
		name = s.name()
	}
	draft := s.ahead
	if draft == nil {
		draft = s.kustomize.Drafts(s.root())[0]
	}
	u := draft.Unit
	u.Kind, u.Name = unit.Flux, name
	for _, doc := range draft.Documents() {
		var substitution kube.Substitution
		doc.Text, substitution = vars.substitute(doc.Text)
		draft.Add(doc).Substitution = substitution
	}
	common := s.change.CommonMetadata
	for i, o := range u.Objects {
		u.Objects[i] = withMetadata(withMetadata(o, "labels", common.Labels), "annotations", common.Annotations)
	}
	return &build{unit: u, own: maps.Clone(u.Reads)}
}

// dependOn makes a unit read the files that shaped an object: all of its holder's but the other objects'.
func (s *syncing) dependOn(u, holder *unit.Unit, o *kube.Object) {
	others := map[string]bool{}
	for _, other := range holder.Objects {
		others[other.Source.File] = true
	}
	u.Reads[s.tree.Canonical(o.Source.File)] = true
	for file := range maps.Clone(holder.Reads) {
		if !others[s.tree.Display(file)] || kustomize.IsFileName(file) {
			u.Reads[file] = true
		}
	}
}

// name tells this form of the path from the others.
func (s *syncing) name() string {
	dir := s.tree.Display(s.dir)
	name := fmt.Sprintf("%s (Flux %s)", dir, s.object.Name)
	for n := 1; s.names[name]; n++ {
		name = fmt.Sprintf("%s (Flux %s in %s)%s", dir, s.object.Path(), s.from.entry.Name, strings.Repeat("'", n-1))
	}
	s.names[name] = true
	return name
}

// root returns the path's kustomization with the edits that Flux makes to it.
func (s *syncing) root() *kustomize.Kustomization {
	k, found := s.kustomize.At(s.dir)
	if !found {
		k = s.generate()
	}
	c := s.change
	return s.kustomize.Overlaid(k, kustomize.Overlay{
		Namespace: c.TargetNamespace, NamePrefix: c.NamePrefix, NameSuffix: c.NameSuffix,
		Components: c.Components, IgnoreMissingComponents: c.IgnoreMissingComponents, Patches: c.Patches, Images: c.Images,
	}, s.object)
}

// generate returns the kustomization that Flux writes for a path without one.
func (s *syncing) generate() *kustomize.Kustomization {
	files, kustomizations := s.opts.Survey(s.dir)
	var resources []string
	list := func(name string) {
		if !slices.ContainsFunc(kustomizations, func(k *kustomize.Kustomization) bool { return k.Dir != name && source.Within(k.Dir, name) }) {
			resources = append(resources, name)
		}
	}
	for _, file := range files {
		if source.IsYAML(file.Path) && (len(file.Objects) > 0 || file.Diagnostics.HasErrors()) {
			list(file.Definition)
		}
	}
	for _, k := range kustomizations {
		if !k.IsComponent() {
			list(k.Dir)
		}
	}
	return s.kustomize.Listing(s.dir, resources, s.object)
}

func withMetadata(o *kube.Object, field string, entries map[string]string) *kube.Object {
	for key, text := range entries {
		o = o.With(text, "metadata", field, key)
	}
	return o
}
