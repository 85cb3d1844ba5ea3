package kustomize

import (
	"fmt"
	"slices"

	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

// build is one run of kustomize. Once it is prepared, it writes nothing that another one reads.
type build struct {
	*Renderer
	root      *Kustomization
	unit      *unit.Unit
	resources map[string]*loader.Result // the canonical files that hold objects, as written
	replaced  map[string][]byte         // served in place of a file, such as its sound documents if it has broken ones too
	// partial says that a reference was dropped, so that a patch may lack its target.
	partial bool
	checked map[string]plugins // by the canonical folders that kustomize may enter
	edits   map[*Kustomization][]edit
}

// Document is one object as kustomize gave it.
type Document struct {
	Text string // JSON or YAML
	file string // canonical: the resource file, or the kustomization that generated it
}

// prepare does the part of each build that goes through the loader, which is not safe for concurrent use.
func (r *Renderer) prepare(roots []*Kustomization) []*build {
	r.ReadAhead(roots)
	builds := make([]*build, len(roots))
	for i, root := range roots {
		builds[i] = r.newBuild(root)
	}
	return builds
}

func (r *Renderer) newBuild(root *Kustomization) *build {
	name := r.tree.Display(root.Dir)
	b := &build{
		Renderer: r, root: root, resources: map[string]*loader.Result{}, replaced: map[string][]byte{},
		checked: map[string]plugins{}, edits: map[*Kustomization][]edit{},
		unit: &unit.Unit{Kind: unit.Kustomization, Name: name, Path: name, Definition: root.File, Reads: map[string]bool{}},
	}
	root.CollectReads(b.unit.Reads)
	root.each(func(k *Kustomization) {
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
	written := b.tree.Objects(file)[0]
	b.resources[file] = written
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

// output is what a run of kustomize gave.
type output struct {
	documents []Document
	err       error
}

func (b *build) run() output {
	if b.root.broken {
		return output{}
	}
	documents, err := b.kustomize()
	return output{documents, err}
}

// accept returns the documents of a run, after reporting its failure under the unit's name.
func (b *build) accept(out output) []Document {
	if out.err != nil {
		b.unit.Diagnostics.Errorf(b.root.pos(), unit.CodeRender, "%s does not build: %s", b.unit.Name, b.explain(out.err))
		b.root.each(b.findFaults)
	}
	return out.documents
}

// findFaults reports what is wrong in a kustomization's files, with the lines that kustomize's errors lack.
func (b *build) findFaults(k *Kustomization) {
	for _, file := range k.resources {
		b.unit.Diagnostics.Join(b.resources[file].Diagnostics)
	}
	for _, p := range slices.Concat(mergePatches(&k.spec), k.spec.Patches, k.spec.PatchesJson6902) { //nolint:staticcheck // repositories still use it
		if _, problems := b.parsePatch(k, p); p.Path != "" {
			b.unit.Diagnostics.Join(problems)
		}
	}
}

func (b *build) kustomize() (documents []Document, err error) {
	defer holdSchema(b.root)()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if err := b.checkPlugins(); err != nil {
		return nil, err
	}
	built, err := buildFiles{build: b}.run(b.root)
	if err != nil {
		return nil, err
	}
	return b.documents(built)
}

func (b *build) documents(built resmap.ResMap) ([]Document, error) {
	documents := make([]Document, built.Size())
	for i, resource := range built.Resources() {
		if origin, _ := resource.GetOrigin(); origin != nil { // a patch may have dropped it
			documents[i].file = b.path(b.root, unmarked(origin.Path+origin.ConfiguredIn))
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
		documents[i].Text = unmarked(string(text))
	}
	return documents, nil
}

// add puts a document's object into the unit, with a source that leads back to the files. It returns the new objects' rendering.
func (b *build) add(doc Document) *kube.Rendering {
	parsed := loader.Parse(b.unit.Name, []byte(doc.Text))
	rendering, traced := &kube.Rendering{Root: b.unit.Name}, map[*diag.Source]bool{}
	for _, o := range parsed.Objects {
		trail := b.trace(o, doc.file)
		// In place, since the diagnostics about the object point at it too.
		*o.Source = diag.Source{File: trail.start.File, Line: trail.start.Line, Locator: trail}
		o.Rendering, traced[o.Source] = rendering, true
	}
	for _, problem := range parsed.Diagnostics {
		if !traced[problem.Pos.Source] && doc.file != "" { // its line is one of the output
			problem.Pos = diag.InFile(b.tree.Display(doc.file), 0)
		}
	}
	b.unit.Join(parsed)
	return rendering
}
