package render

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// build is one run of kustomize.
type build struct {
	*Renderer
	root      *kustomization
	unit      *Unit
	resources map[string]bool   // the canonical files that hold objects
	replaced  map[string][]byte // the sound documents of files that have broken ones too
	// partial says that a reference was dropped, so that a patch may lack its target.
	partial bool
	edits   map[*kustomization][]edit
}

// document is one object as kustomize gave it.
type document struct {
	text string // JSON or YAML
	file string // canonical: the resource file, or the kustomization that generated it
}

// build returns a root as `kustomize build` gives it.
func (r *Renderer) build(k *kustomization) *Unit {
	if r.built[k.dir] == nil {
		b := r.newBuild(k, Kustomization)
		for _, doc := range b.run() {
			b.add(doc)
		}
		r.built[k.dir] = b.unit
	}
	return r.built[k.dir]
}

func (r *Renderer) newBuild(root *kustomization, kind Kind) *build {
	b := &build{
		Renderer: r, root: root, resources: map[string]bool{}, replaced: map[string][]byte{}, edits: map[*kustomization][]edit{},
		unit: &Unit{Kind: kind, Name: r.display(root.dir), Path: r.display(root.dir), file: root.file, reads: map[string]bool{}},
	}
	root.collectReads(b.unit.reads)
	root.each(func(k *kustomization) {
		b.unit.Diagnostics.Join(k.problems)
		for _, file := range k.resources {
			b.check(file)
		}
	})
	b.partial = b.unit.Diagnostics.HasErrors()
	return b
}

// check reports the broken documents of a resource file by their lines, and keeps them from failing the build.
func (b *build) check(file string) {
	b.resources[file] = true
	written := b.read(file)
	var broken diag.List
	for _, problem := range written.Diagnostics {
		if problem.Severity == diag.Error && problem.Code != loader.CodeObject {
			broken = append(broken, problem)
		}
	}
	if len(broken) == 0 {
		return
	}
	b.unit.Diagnostics.Join(broken)
	b.replaced[file] = nil
	for _, o := range written.Objects {
		b.replaced[file] = fmt.Appendf(b.replaced[file], "---\n%s\n", value.JSON(o.Tree()))
	}
}

func (b *build) specOf(k *kustomization) ([]byte, error) {
	if k.broken {
		return nil, errors.New("the kustomization is broken")
	}
	spec := k.spec
	spec.BuildMetadata = append(slices.Clip(spec.BuildMetadata), types.OriginAnnotations)
	if b.partial {
		b.loosenPatches(k, &spec)
	}
	return yaml.Marshal(spec)
}

// loosenPatches gives each strategic merge patch a target, since such a patch may match nothing.
func (b *build) loosenPatches(k *kustomization, spec *types.Kustomization) {
	var patches []types.Patch
	for _, p := range append(mergePatches(spec), spec.Patches...) {
		if p.Target != nil {
			patches = append(patches, p)
			continue
		}
		documents, problems := b.parsePatch(k, p)
		if problems.HasErrors() {
			patches = append(patches, p) // for the build to refuse
			continue
		}
		for _, doc := range documents {
			id := resid.ResId{Gvk: resid.Gvk{Kind: value.StringAt(doc.Tree, "kind")}, Name: value.StringAt(doc.Tree, "metadata", "name")}
			patches = append(patches, types.Patch{Patch: value.JSON(doc.Tree), Target: &types.Selector{ResId: id}})
		}
	}
	spec.Patches, spec.PatchesStrategicMerge = patches, nil //nolint:staticcheck // repositories still use it
}

// mergePatches returns patchesStrategicMerge in the form of patches.
func mergePatches(spec *types.Kustomization) []types.Patch {
	var patches []types.Patch
	for _, p := range spec.PatchesStrategicMerge { //nolint:staticcheck // repositories still use it
		patches = append(patches, mergePatch(string(p)))
	}
	return patches
}

func mergePatch(reference string) types.Patch {
	if isInline(reference) {
		return types.Patch{Patch: reference}
	}
	return types.Patch{Path: reference}
}

func (b *build) parsePatch(k *kustomization, p types.Patch) ([]loader.Document, diag.List) {
	name, data := "", []byte(p.Patch)
	if p.Path != "" {
		file := b.path(k, p.Path)
		name = b.display(file)
		data, _ = b.files.ReadFile(file) // the build reports a patch that cannot be read
	}
	return loader.ParseDocuments(name, data)
}

func (b *build) run() []document {
	if b.root.broken {
		return nil
	}
	var documents []document
	var err error
	sandbox(func() { documents, err = b.kustomize() })
	if err != nil {
		b.unit.Diagnostics.Errorf(b.root.pos(), CodeRender, "%s does not build: %s", b.unit.Name, b.explain(err))
		b.root.each(b.findFaults)
	}
	return documents
}

// findFaults reports what is wrong in a kustomization's files, with the lines that kustomize's errors lack.
func (b *build) findFaults(k *kustomization) {
	for _, file := range k.resources {
		b.unit.Diagnostics.Join(b.read(file).Diagnostics)
	}
	for _, p := range slices.Concat(mergePatches(&k.spec), k.spec.Patches, k.spec.PatchesJson6902) { //nolint:staticcheck // repositories still use it
		if _, problems := b.parsePatch(k, p); p.Path != "" {
			b.unit.Diagnostics.Join(problems)
		}
	}
}

func (b *build) kustomize() (documents []document, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		b.root.each(func(k *kustomization) {
			if len(k.spec.OpenAPI) > 0 { // its schema must not outlive the build
				openapi.ResetOpenAPI()
			}
		})
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone // as Flux builds
	dir := b.root.dir
	if !filepath.IsAbs(dir) {
		dir = "./" + dir // or a folder named github.com would be cloned
	}
	built, err := krusty.MakeKustomizer(options).Run(buildFiles{filesys.MakeFsInMemory(), b}, dir)
	if err != nil {
		return nil, err
	}
	return b.documents(built)
}

func (b *build) documents(built resmap.ResMap) ([]document, error) {
	documents := make([]document, built.Size())
	for i, resource := range built.Resources() {
		if origin, _ := resource.GetOrigin(); origin != nil { // a patch may have dropped it
			documents[i].file = b.path(b.root, origin.Path+origin.ConfiguredIn)
		}
		if !slices.Contains(b.root.spec.BuildMetadata, types.OriginAnnotations) {
			if err := resource.SetOrigin(nil); err != nil {
				return nil, err
			}
		}
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s cannot be written as JSON; is a key repeated, or not a string?", resource.GetKind(), resource.GetName())
		}
		documents[i].text = string(text)
	}
	return documents, nil
}

// explain shortens an error of kustomize, which wraps it once for each level, and may quote a Secret.
func (b *build) explain(err error) string {
	message := err.Error()
	for _, wrapper := range []string{"recursed accumulation of path ", "accumulating resources: ", "accumulating components: "} {
		if i := strings.LastIndex(message, wrapper); i >= 0 {
			message = message[i+len(wrapper):]
		}
	}
	if before, _, found := strings.Cut(message, " with config: `"); found {
		if end := strings.LastIndex(message, "`: "); end >= 0 {
			before += message[end+1:]
		}
		message = before
	}
	message, _, _ = strings.Cut(strings.TrimPrefix(message, "accumulation err='"), "': must build at directory")
	if strings.Contains(message, "PatchStrategicMergeTransformer: open ") { // each file exists, so it took a patch for a name
		return "an inline entry of patchesStrategicMerge needs a kind and a metadata.name, in valid YAML"
	}
	for _, quotes := range []string{"literal sources", "invalid literal source", "map[string]interface", "in object {", "[patch: \"", "invalid utf8 bytes"} {
		if before, _, found := strings.Cut(message, quotes); found {
			message = before + quotes + " …"
		}
	}
	if !b.absolute {
		message = strings.ReplaceAll(message, b.workDir+string(filepath.Separator), "")
	}
	return strings.TrimSpace(message)
}

// add puts a document's object into the unit, with a source that leads back to the files. It returns the new objects' rendering.
func (b *build) add(doc document) *kube.Rendering {
	parsed := loader.Parse(b.unit.Name, []byte(doc.text))
	rendering, traced := &kube.Rendering{Root: b.unit.Name}, map[*diag.Source]bool{}
	for _, o := range parsed.Objects {
		trail := b.trace(o, doc.file)
		// In place, since the diagnostics about the object point at it too.
		*o.Source = diag.Source{File: trail.start.File, Line: trail.start.Line, Locator: trail}
		o.Rendering, traced[o.Source] = rendering, true
	}
	for _, problem := range parsed.Diagnostics {
		if !traced[problem.Pos.Source] && doc.file != "" { // its line is one of the output
			problem.Pos = diag.InFile(b.display(doc.file), 0)
		}
	}
	b.unit.Join(parsed)
	return rendering
}
