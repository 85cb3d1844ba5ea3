package kustomize

import (
	"cmp"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Overlay holds the edits that a deployer makes to a kustomization before it builds it.
type Overlay struct {
	Namespace, NamePrefix, NameSuffix string
	Components                        []string
	IgnoreMissingComponents           bool
	Patches                           []types.Patch
	Images                            []types.Image
}

// Overlaid returns a copy of base with an overlay's edits, which stand in the spec of the object by.
func (r *Renderer) Overlaid(base *Kustomization, overlay Overlay, by *kube.Object) *Kustomization {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := *base
	spec, at := &k.spec, by.Pos().Field("spec")
	k.overlays = append(slices.Clip(k.overlays), settings{by.Tree()["spec"], at})
	k.problems, k.reads, k.components = slices.Clip(k.problems), slices.Clip(k.reads), slices.Clip(k.components)
	spec.Namespace = cmp.Or(overlay.Namespace, spec.Namespace)
	spec.NamePrefix, spec.NameSuffix = cmp.Or(overlay.NamePrefix, spec.NamePrefix), cmp.Or(overlay.NameSuffix, spec.NameSuffix)
	v := references{r, &k}
	spec.Patches = slices.Concat(spec.Patches, keep(overlay.Patches, at.Field("patches"), v.patch))
	spec.Components = slices.Concat(spec.Components, keep(overlay.Components, at.Field("components"), func(reference *string, at diag.Pos) bool {
		return (!overlay.IgnoreMissingComponents || r.tree.IsDir(r.path(&k, *reference))) && v.component(reference, at)
	}))
	spec.Images = append(slices.DeleteFunc(slices.Clone(spec.Images), func(own types.Image) bool {
		return slices.ContainsFunc(overlay.Images, func(image types.Image) bool { return image.Name == own.Name })
	}), overlay.Images...)
	return &k
}

// Listing returns a kustomization for a folder without one. It lists canonical
// files and folders, and its problems are those of the object by.
func (r *Renderer) Listing(dir string, resources []string, by *kube.Object) *Kustomization {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := &Kustomization{Dir: dir, File: filepath.Join(dir, konfig.DefaultKustomizationFileName()), source: by.Source}
	if _, err := r.tree.Stat(k.File); err == nil { // it holds a Flux Kustomization
		k.File = filepath.Join(dir, "Kustomization")
	}
	for _, name := range resources {
		k.spec.Resources = append(k.spec.Resources, k.referenceTo(name))
	}
	r.resolve(k)
	return k
}
