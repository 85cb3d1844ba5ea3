package kustomize

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

var remoteReference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(git::|[a-z][a-z0-9+.-]*://|https?:|[a-z][a-z0-9-]*@|github\.com[/:])`)
})

// isRemote is true for all that kustomize would download or clone. It lowers the case as kustomize does.
func isRemote(reference string) bool {
	return remoteReference().MatchString(strings.ToLower(reference))
}

// references checks those of one kustomization, and points the remote ones at their local copies.
type references struct {
	*Renderer
	k *Kustomization
}

func (r *Renderer) resolve(k *Kustomization) {
	v, spec, at := references{r, k}, &k.spec, k.pos()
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
		func(p *types.PatchStrategicMerge, at diag.Pos) bool {
			return isInline(string(*p)) || v.file((*string)(p), at)
		})
	spec.Replacements = keep(spec.Replacements, at.Field("replacements"),
		func(f *types.ReplacementField, at diag.Pos) bool { return f.Path == "" || v.file(&f.Path, at) })
	spec.ConfigMapGenerator = keep(spec.ConfigMapGenerator, at.Field("configMapGenerator"),
		func(g *types.ConfigMapArgs, at diag.Pos) bool { return v.generator(&g.KvPairSources, at) })
	spec.SecretGenerator = keep(spec.SecretGenerator, at.Field("secretGenerator"),
		func(g *types.SecretArgs, at diag.Pos) bool { return v.generator(&g.KvPairSources, at) })
	if schema := spec.OpenAPI["path"]; schema != "" {
		if v.file(&schema, at.Field("openapi", "path")) {
			spec.OpenAPI["path"] = schema
		} else {
			spec.OpenAPI = nil
		}
	}

	charts, _ := types.SplitHelmParameters(spec.HelmChartInflationGenerator)
	for i, chart := range slices.Concat(spec.HelmCharts, charts) {
		k.problems.Errorf(at.Field("helmCharts").Index(i), unit.CodeRemote,
			"the chart %s is not rendered: helmCharts needs the helm program; pipe kustomize's output to -r - instead",
			strings.TrimPrefix(chart.Repo+"/"+chart.Name, "/"))
	}
	spec.HelmCharts, spec.HelmChartInflationGenerator = nil, nil
}

// keep returns the items of the list at a position that pass a check, which may change them.
func keep[T any](items []T, at diag.Pos, check func(*T, diag.Pos) bool) []T {
	var kept []T
	for i, item := range items {
		if check(&item, at.Index(i)) {
			kept = append(kept, item)
		}
	}
	return kept
}

func isInline(reference string) bool {
	return strings.Contains(reference, "\n") || strings.HasPrefix(reference, "{")
}

// path returns the canonical form of a reference.
func (r *Renderer) path(k *Kustomization, reference string) string {
	if !filepath.IsAbs(reference) {
		reference = filepath.Join(k.Dir, reference)
	}
	return r.tree.Canonical(reference)
}

// find returns the canonical path of a reference, or says why there is none.
func (v references) find(reference *string, at diag.Pos) (name string, found bool) {
	if isRemote(*reference) {
		remote := source.Remote{URL: *reference}
		local, err := v.tree.Resolve(remote)
		if err != nil {
			v.k.problems.Errorf(at, unit.CodeRemote, "%s is remote, and %v; vendor it, or leave this folder out with --exclude", remote, err)
			return "", false
		}
		*reference = v.k.referenceTo(v.tree.Canonical(local))
	}
	name = v.path(v.k, *reference)
	info, err := v.tree.Stat(name)
	if err != nil || !info.IsDir() {
		v.k.reads = append(v.k.reads, name)
	}
	if err != nil {
		v.k.problems.Errorf(at, unit.CodeRender, "%s does not exist", *reference)
	}
	return name, err == nil
}

// referenceTo spells a canonical path so that kustomize cannot take it for a URL.
func (k *Kustomization) referenceTo(name string) string {
	relative, err := filepath.Rel(k.Dir, name)
	if err != nil {
		return name // on another volume
	}
	return "./" + filepath.ToSlash(relative)
}

func (v references) file(reference *string, at diag.Pos) bool {
	_, found := v.find(reference, at)
	return found
}

func (v references) patch(p *types.Patch, at diag.Pos) bool {
	return p.Path == "" || v.file(&p.Path, at)
}

func (v references) generator(sources *types.KvPairSources, at diag.Pos) bool {
	complete := sources.EnvSource == "" || v.file(&sources.EnvSource, at.Field("env"))
	for i := range sources.EnvSources {
		complete = v.file(&sources.EnvSources[i], at.Field("envs").Index(i)) && complete
	}
	for i, entry := range sources.FileSources {
		key, file := cutKey(entry)
		complete = v.file(&file, at.Field("files").Index(i)) && complete
		sources.FileSources[i] = key + file
	}
	return complete
}

// cutKey splits an entry of a generator's files after its "key=", if it has one.
func cutKey(entry string) (key, file string) {
	start := strings.Index(entry, "=") + 1
	return entry[:start], entry[start:]
}

func (v references) folder(dir string, at diag.Pos, into *[]*Kustomization) bool {
	sub := v.read(dir)
	if sub == nil {
		v.k.reads = append(v.k.reads, filepath.Join(dir, konfig.DefaultKustomizationFileName()))
		v.k.problems.Errorf(at, unit.CodeRender, "%s has no kustomization.yaml", v.tree.Display(dir))
		return false
	}
	*into = append(*into, sub)
	return !sub.broken
}

func (v references) resource(reference *string, at diag.Pos) bool {
	name, found := v.find(reference, at)
	if found && v.tree.IsDir(name) {
		return v.folder(name, at, &v.k.bases)
	}
	if found {
		v.k.resources = append(v.k.resources, name)
	}
	return found
}

func (v references) component(reference *string, at diag.Pos) bool {
	name, found := v.find(reference, at)
	return found && v.folder(name, at, &v.k.components)
}

// plugin admits the configurations of kustomize's built-in generators and transformers.
func (v references) plugin(reference *string, at diag.Pos) bool {
	data := []byte(*reference)
	if !isInline(*reference) || isRemote(*reference) {
		name, found := v.find(reference, at)
		if !found || v.tree.IsDir(name) {
			return found && v.folder(name, at, &v.k.configurations)
		}
		data, _ = v.tree.ReadFile(name) // the build reports a file that cannot be read
	}
	documents, _ := loader.ParseDocuments("", data)
	for _, document := range documents {
		kind := value.StringAt(document.Tree, "kind")
		if value.StringAt(document.Tree, "apiVersion") != konfig.BuiltinPluginApiVersion || strings.HasPrefix(kind, "Helm") {
			v.k.problems.Errorf(at, unit.CodeRender, "%s is a plugin, and kpol starts no program; pipe kustomize's output to -r - instead", kind)
			return false
		}
	}
	return true
}
