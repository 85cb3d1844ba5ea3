package render

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// kustomization is a kustomization file with its references resolved.
type kustomization struct {
	dir, file string // canonical
	tree      any    // as written
	source    *diag.Source
	// spec is what kustomize gets to see: it has no reference that is remote or leads nowhere.
	spec     types.Kustomization
	problems diag.List
	broken   bool         // there is no spec
	flux     *kube.Object // the Flux Kustomization whose edits spec has; may be nil

	reads             []string // canonical files
	resources         []string // those of reads that hold its objects
	bases, components []*kustomization
	configurations    []*kustomization // folders that build its transformers and generators
}

func isKustomizationName(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(name))
}

func (k *kustomization) isComponent() bool { return k.spec.Kind == types.ComponentKind }

func (k *kustomization) pos() diag.Pos { return diag.Pos{Source: k.source} }

func (k *kustomization) uses() []*kustomization {
	return slices.Concat(k.bases, k.components, k.configurations)
}

// visit calls do, which may be nil, for k and all that it uses, unless they were seen.
func (k *kustomization) visit(seen map[*kustomization]bool, do func(*kustomization)) {
	if seen[k] {
		return
	}
	seen[k] = true
	for _, sub := range k.uses() {
		sub.visit(seen, do)
	}
	if do != nil {
		do(k)
	}
}

// each calls do for all that k uses, and then for k.
func (k *kustomization) each(do func(*kustomization)) { k.visit(map[*kustomization]bool{}, do) }

func (k *kustomization) collectReads(into map[string]bool) {
	k.each(func(k *kustomization) {
		for _, file := range k.reads {
			into[file] = true
		}
	})
}

// kustomization returns that of a canonical folder, or nil.
func (r *Renderer) kustomization(dir string) *kustomization {
	if k, known := r.kustomizations[dir]; known {
		return k
	}
	r.kustomizations[dir] = nil
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		file := filepath.Join(dir, name)
		data, err := r.files.ReadFile(file)
		if err != nil {
			continue
		}
		documents, problems := loader.ParseDocuments(r.display(file), data)
		if len(documents) > 0 && isClusterObject(documents[0].Tree) {
			continue // Flux's Kustomizations often go by this file name
		}
		k := &kustomization{dir: dir, file: r.files.Canonical(file), source: &diag.Source{File: r.display(file)}, problems: problems}
		if len(documents) > 0 {
			k.tree, k.source = documents[0].Tree, documents[0].Source
		}
		k.reads = []string{k.file}
		r.kustomizations[dir] = k // before its references, which may lead back
		if k.decode(); !k.broken {
			r.resolve(k)
		}
		return k
	}
	return nil
}

func isClusterObject(tree any) bool {
	group := kube.ParseAPIVersion(value.StringAt(tree, "apiVersion")).Group
	return group != "" && group != "kustomize.config.k8s.io" && value.MapAt(tree, "spec") != nil
}

func (k *kustomization) decode() {
	if k.broken = k.problems.HasErrors(); k.broken {
		return
	}
	if err := k.spec.Unmarshal([]byte(value.JSON(k.tree))); err != nil {
		k.broken = true
		k.problems.Errorf(k.pos(), CodeRender, "%s", strings.Replace(err.Error(), "json: ", "", 1))
	}
}

// remoteReference matches all that kustomize would download or clone.
var remoteReference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|https?:|[a-z][a-z0-9-]*@|github\.com[/:])`)
})

// resolver checks the references of one kustomization.
type resolver struct {
	*Renderer
	k *kustomization
}

func (r *Renderer) resolve(k *kustomization) {
	v, spec, at := resolver{r, k}, &k.spec, k.pos()
	spec.Resources = keep(spec.Resources, at.Field("resources"), v.resource)
	spec.Bases = keep(spec.Bases, at.Field("bases"), v.resource) //nolint:staticcheck // repositories still use it
	spec.Components = keep(spec.Components, at.Field("components"), v.component)
	spec.Crds = keep(spec.Crds, at.Field("crds"), v.file)
	spec.Configurations = keep(spec.Configurations, at.Field("configurations"), v.file)
	spec.Generators = keep(spec.Generators, at.Field("generators"), v.plugin)
	spec.Transformers = keep(spec.Transformers, at.Field("transformers"), v.plugin)
	spec.Validators = keep(spec.Validators, at.Field("validators"), v.plugin)
	spec.Patches = keep(spec.Patches, at.Field("patches"), v.patch)
	spec.PatchesJson6902 = keep(spec.PatchesJson6902, at.Field("patchesJson6902"), v.patch)          //nolint:staticcheck // as above
	spec.PatchesStrategicMerge = keep(spec.PatchesStrategicMerge, at.Field("patchesStrategicMerge"), //nolint:staticcheck // as above
		func(p types.PatchStrategicMerge, at diag.Pos) bool {
			return isInline(string(p)) || v.file(string(p), at)
		})
	spec.Replacements = keep(spec.Replacements, at.Field("replacements"),
		func(f types.ReplacementField, at diag.Pos) bool { return f.Path == "" || v.file(f.Path, at) })
	spec.ConfigMapGenerator = keep(spec.ConfigMapGenerator, at.Field("configMapGenerator"),
		func(g types.ConfigMapArgs, at diag.Pos) bool { return v.generator(g.KvPairSources, at) })
	spec.SecretGenerator = keep(spec.SecretGenerator, at.Field("secretGenerator"),
		func(g types.SecretArgs, at diag.Pos) bool { return v.generator(g.KvPairSources, at) })
	if schema := spec.OpenAPI["path"]; schema != "" && !v.file(schema, at.Field("openapi", "path")) {
		spec.OpenAPI = nil
	}

	charts, _ := types.SplitHelmParameters(spec.HelmChartInflationGenerator)
	for i, chart := range slices.Concat(spec.HelmCharts, charts) {
		k.problems.Errorf(at.Field("helmCharts").Index(i), CodeRemote,
			"the chart %s is not rendered: helmCharts needs the helm program; pipe kustomize's output to -r - instead",
			strings.TrimPrefix(chart.Repo+"/"+chart.Name, "/"))
	}
	spec.HelmCharts, spec.HelmChartInflationGenerator = nil, nil
}

// keep returns the items of the list at a position that pass a check.
func keep[T any](items []T, at diag.Pos, check func(T, diag.Pos) bool) []T {
	var kept []T
	for i, item := range items {
		if check(item, at.Index(i)) {
			kept = append(kept, item)
		}
	}
	return kept
}

func isInline(reference string) bool {
	return strings.Contains(reference, "\n") || strings.HasPrefix(reference, "{")
}

// path returns the canonical form of a reference.
func (r *Renderer) path(k *kustomization, reference string) string {
	if !filepath.IsAbs(reference) {
		reference = filepath.Join(k.dir, reference)
	}
	return r.files.Canonical(reference)
}

// find returns the canonical path of a reference, or "" after saying why there is none.
func (v resolver) find(reference string, at diag.Pos) string {
	if remoteReference().MatchString(reference) {
		v.k.problems.Errorf(at, CodeRemote, "%s is remote, and kpol fetches nothing; vendor it, or leave this folder out with --exclude", withoutPassword(reference))
		return ""
	}
	name := v.path(v.k, reference)
	info, err := v.files.Stat(name)
	if err != nil || !info.IsDir() {
		v.k.reads = append(v.k.reads, name)
	}
	if err != nil {
		v.k.problems.Errorf(at, CodeRender, "%s does not exist", reference)
		return ""
	}
	return name
}

var password = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^/:@]*):[^/@]*@`) })

func withoutPassword(address string) string { return password().ReplaceAllString(address, "$1:***@") }

func (v resolver) file(reference string, at diag.Pos) bool { return v.find(reference, at) != "" }

func (v resolver) patch(p types.Patch, at diag.Pos) bool { return p.Path == "" || v.file(p.Path, at) }

func (v resolver) generator(sources types.KvPairSources, at diag.Pos) bool {
	complete := sources.EnvSource == "" || v.file(sources.EnvSource, at.Field("env"))
	for i, file := range sources.EnvSources {
		complete = v.file(file, at.Field("envs").Index(i)) && complete
	}
	for i, file := range sources.FileSources {
		complete = v.file(file[strings.Index(file, "=")+1:], at.Field("files").Index(i)) && complete
	}
	return complete
}

func (v resolver) folder(dir string, at diag.Pos, into *[]*kustomization) bool {
	sub := v.kustomization(dir)
	if sub == nil {
		v.k.reads = append(v.k.reads, filepath.Join(dir, konfig.DefaultKustomizationFileName()))
		v.k.problems.Errorf(at, CodeRender, "%s has no kustomization.yaml", v.display(dir))
		return false
	}
	*into = append(*into, sub)
	return !sub.broken
}

func (v resolver) resource(reference string, at diag.Pos) bool {
	name := v.find(reference, at)
	if name != "" && v.isDir(name) {
		return v.folder(name, at, &v.k.bases)
	}
	if name != "" {
		v.k.resources = append(v.k.resources, name)
	}
	return name != ""
}

func (v resolver) component(reference string, at diag.Pos) bool {
	name := v.find(reference, at)
	return name != "" && v.folder(name, at, &v.k.components)
}

// plugin admits the configurations of kustomize's built-in generators and transformers.
func (v resolver) plugin(reference string, at diag.Pos) bool {
	data := []byte(reference)
	if !isInline(reference) || remoteReference().MatchString(reference) {
		name := v.find(reference, at)
		if name == "" || v.isDir(name) {
			return name != "" && v.folder(name, at, &v.k.configurations)
		}
		data, _ = v.files.ReadFile(name) // the build reports a file that cannot be read
	}
	documents, _ := loader.ParseDocuments("", data)
	for _, document := range documents {
		kind := value.StringAt(document.Tree, "kind")
		if value.StringAt(document.Tree, "apiVersion") != konfig.BuiltinPluginApiVersion || strings.HasPrefix(kind, "Helm") {
			v.k.problems.Errorf(at, CodeRender, "%s is a plugin, and kpol starts no program; pipe kustomize's output to -r - instead", kind)
			return false
		}
	}
	return true
}
