package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// bootstrapSource is the name that `flux bootstrap` gives the repository itself.
const bootstrapSource = "flux-system"

// fluxSync is a Flux Kustomization whose path is in this repository.
type fluxSync struct {
	*deployments
	from   *deployment
	parent *Unit
	object *kube.Object
	spec   map[string]any
	dir    string // canonical
}

// alteration holds the fields of a Flux Kustomization that change what its path builds.
type alteration struct {
	TargetNamespace, NamePrefix, NameSuffix string
	Components                              []string
	IgnoreMissingComponents                 bool
	Patches                                 []types.Patch
	Images                                  []types.Image
	CommonMetadata                          struct{ Labels, Annotations map[string]string }
}

// newSync returns nil for a Kustomization that is not followed, after saying why.
func (d *deployments) newSync(from *deployment, parent *Unit, o *kube.Object) *fluxSync {
	s := &fluxSync{deployments: d, from: from, parent: parent, object: o, spec: value.MapAt(o.Tree(), "spec")}
	written := value.StringAt(s.spec, "path")
	relative := path.Clean("/" + written)[1:] // Flux keeps a path inside its source
	s.dir = s.locate(relative)
	kind, name := value.StringAt(s.spec, "sourceRef", "kind"), value.StringAt(s.spec, "sourceRef", "name")
	own := kind == "GitRepository" && name == bootstrapSource
	// Any repository has a top folder, so finding that path here proves nothing.
	likely := s.dir != "" && relative != "" && (name == bootstrapSource || kind == "GitRepository" && !s.isOtherRepository(name))
	switch {
	case !own && !likely, s.dir == "" && (relative == "" || strings.Contains(relative, "${")):
		from.leftOut.Skipped = append(from.leftOut.Skipped, loader.Skip{Path: o.String(), Reason: notRendered})
	case s.dir == "":
		from.leftOut.Diagnostics.Errorf(o.Pos().Field("spec", "path"), CodeRender, "the path %s of %s is not in this repository", written, o)
	case s.excluded():
		from.leftOut.Skipped = append(from.leftOut.Skipped, loader.Skip{Path: d.display(s.dir), Reason: "excluded"})
	default:
		return s
	}
	return nil
}

// locate returns the canonical folder of a path from the top of the repository, or "". The top is that of the
// git work tree, or else the current folder, or else the nearest one above the Kustomization that has the path.
func (s *fluxSync) locate(relative string) string {
	var tops []string
	here := filepath.Dir(s.files.Canonical(s.object.Source.File))
	gitTop, inGit := loader.GitTop(s.files, here)
	if inGit {
		tops = append(tops, gitTop)
	}
	if within(s.workDir, here) {
		tops = append(tops, s.workDir)
	}
	for dir := here; relative != "" && dir != gitTop && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		tops = append(tops, dir)
	}
	for _, top := range tops {
		if dir := filepath.Join(top, relative); s.isDir(dir) {
			return s.files.Canonical(dir)
		}
	}
	return ""
}

// isOtherRepository reports whether a GitRepository is known to differ from the one that Flux was bootstrapped with.
func (s *fluxSync) isOtherRepository(name string) bool {
	address := func(name string) string {
		source, _ := s.lookup(s.from, s.object, "GitRepository", "", name)
		if source == nil {
			return ""
		}
		url := strings.TrimSuffix(strings.TrimSuffix(value.StringAt(source.Tree(), "spec", "url"), "/"), ".git")
		return path.Base(path.Dir(url)) + "/" + path.Base(url) // the same over HTTPS and SSH
	}
	own, other := address(bootstrapSource), address(name)
	return own != "" && other != "" && own != other
}

func (s *fluxSync) excluded() bool {
	for dir := s.display(s.dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if loader.Excludes(s.opts.Exclude, dir) {
			return true
		}
	}
	return false
}

// render builds the path as Flux would. Kustomizations that would build the same share one unit.
func (s *fluxSync) render() *Unit {
	var change alteration
	if err := json.Unmarshal([]byte(value.JSON(s.spec)), &change); err != nil {
		s.from.leftOut.Diagnostics.Errorf(s.object.Pos().Field("spec"), CodeRender, "%s has a field of the wrong type: %v", s.object, err)
	}
	vars := s.variables()
	key := s.dir + value.JSON([]any{change, vars.values, vars.active})
	unit := s.followed[key]
	if unit == nil {
		b := s.newBuild(s.alter(change), Flux)
		if b.unit.own = maps.Clone(b.unit.reads); vars.active || value.JSON(change) != value.JSON(alteration{}) {
			b.unit.Name = s.name()
		}
		for _, doc := range b.run() {
			vars.add(b, doc)
		}
		for i, o := range b.unit.Objects {
			b.unit.Objects[i] = withMetadata(withMetadata(o, "labels", change.CommonMetadata.Labels), "annotations", change.CommonMetadata.Annotations)
		}
		maps.Copy(b.unit.own, b.unit.reads)
		unit, s.followed[key] = b.unit, b.unit
	}
	maps.Copy(s.from.covered, unit.own)
	s.dependOn(unit, s.parent, s.object)
	for o, holder := range vars.sources {
		s.dependOn(unit, holder, o)
	}
	return unit
}

// dependOn makes a unit read the files that shaped an object: all of its holder's but the other objects'.
func (s *fluxSync) dependOn(unit, holder *Unit, o *kube.Object) {
	others := map[string]bool{}
	for _, other := range holder.Objects {
		others[other.Source.File] = true
	}
	unit.reads[s.files.Canonical(o.Source.File)] = true
	for file := range maps.Clone(holder.reads) {
		if !others[s.display(file)] || isKustomizationName(file) {
			unit.reads[file] = true
		}
	}
}

// name tells this form of the path from the others.
func (s *fluxSync) name() string {
	dir := s.display(s.dir)
	name := fmt.Sprintf("%s (Flux %s)", dir, s.object.Name)
	for n := 1; s.names[name]; n++ {
		name = fmt.Sprintf("%s (Flux %s in %s)%s", dir, s.object.Path(), s.from.entry.Name, strings.Repeat("'", n-1))
	}
	s.names[name] = true
	return name
}

// alter returns the path's kustomization with the edits that Flux makes to it.
func (s *fluxSync) alter(change alteration) *kustomization {
	k := *cmp.Or(s.kustomization(s.dir), s.generate())
	k.flux = s.object
	k.problems, k.reads, k.components = slices.Clip(k.problems), slices.Clip(k.reads), slices.Clip(k.components)
	spec, at := &k.spec, s.object.Pos().Field("spec")
	spec.Namespace = cmp.Or(change.TargetNamespace, spec.Namespace)
	spec.NamePrefix, spec.NameSuffix = cmp.Or(change.NamePrefix, spec.NamePrefix), cmp.Or(change.NameSuffix, spec.NameSuffix)
	v := resolver{s.Renderer, &k}
	spec.Patches = slices.Concat(spec.Patches, keep(change.Patches, at.Field("patches"), v.patch))
	spec.Components = slices.Concat(spec.Components, keep(change.Components, at.Field("components"), func(reference string, at diag.Pos) bool {
		return (!change.IgnoreMissingComponents || s.isDir(s.path(&k, reference))) && v.component(reference, at)
	}))
	spec.Images = append(slices.DeleteFunc(slices.Clone(spec.Images), func(own types.Image) bool {
		return slices.ContainsFunc(change.Images, func(image types.Image) bool { return image.Name == own.Name })
	}), change.Images...)
	return &k
}

// generate returns the kustomization that Flux writes for a path without one, or nil if it has one.
func (s *fluxSync) generate() *kustomization {
	if s.kustomization(s.dir) != nil {
		return nil
	}
	k := &kustomization{dir: s.dir, file: filepath.Join(s.dir, konfig.DefaultKustomizationFileName()), source: s.object.Source}
	if _, err := s.files.Stat(k.file); err == nil { // it holds a Flux Kustomization
		k.file = filepath.Join(s.dir, "Kustomization")
	}
	found, _ := s.survey([]string{s.display(s.dir)})
	list := func(name string) {
		inner := slices.ContainsFunc(found.kustomizations, func(sub *kustomization) bool { return sub.dir != name && within(sub.dir, name) })
		if relative, err := filepath.Rel(s.dir, name); err == nil && !inner {
			k.spec.Resources = append(k.spec.Resources, "./"+filepath.ToSlash(relative))
		}
	}
	for i, read := range s.loader.Read(found.files) {
		if isYAML(found.files[i].Path) && (len(read.Objects) > 0 || read.Diagnostics.HasErrors()) {
			list(found.files[i].Canonical)
		}
	}
	for _, sub := range found.kustomizations {
		if !sub.isComponent() {
			list(sub.dir)
		}
	}
	s.resolve(k)
	return k
}

func withMetadata(o *kube.Object, field string, entries map[string]string) *kube.Object {
	for key, text := range entries {
		o = o.With(text, "metadata", field, key)
	}
	return o
}
