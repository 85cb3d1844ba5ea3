package render

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// renderer serves the files of a txtar archive.
func renderer(archive string, opts Options) *Renderer {
	files := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	return New(loader.New(loader.Options{Files: loader.FromFS(files)}), opts)
}

func pod(file, name string) string {
	return fmt.Sprintf("-- %s --\napiVersion: v1\nkind: Pod\nmetadata:\n  name: %s\nspec:\n  containers:\n  - name: app\n    image: app:1\n", file, name)
}

func kustomize(dir, text string) string {
	return "-- " + dir + "/kustomization.yaml --\n" + text + "\n"
}

func chartOf(dir, name, more string) string {
	return fmt.Sprintf("-- %s/Chart.yaml --\napiVersion: v2\nname: %s\nversion: 1.0.0\n%s\n", dir, name, more)
}

func flux(file, name, spec string) string {
	if !strings.Contains(spec, "sourceRef") {
		spec += ", sourceRef: {kind: GitRepository, name: flux-system}"
	}
	return fmt.Sprintf("-- %s --\n{apiVersion: %s/v1, kind: Kustomization, metadata: {name: %s, namespace: flux-system},\n spec: {%s}}\n",
		file, fluxGroup, name, spec)
}

// describe lists the Pods with their roots, the errors with their places, and what was skipped.
func describe(result *loader.Result) []string {
	var lines []string
	for _, o := range result.Objects {
		if o.Kind == "Pod" {
			lines = append(lines, strings.TrimSuffix(o.Path()+" in "+o.Root(), " in "))
		}
	}
	for _, problem := range result.Diagnostics.Sorted() {
		at := problem.Pos.Locate()
		lines = append(lines, fmt.Sprintf("%s %s:%d", problem.Code, at.File, at.Line))
	}
	for _, skip := range result.Skipped {
		lines = append(lines, "skip "+skip.Path)
	}
	slices.Sort(lines)
	return lines
}

func TestWhatIsDeployed(t *testing.T) {
	base := pod("base/web.yaml", "web") + kustomize("base", "resources: [web.yaml]")
	prod := kustomize("prod", "namespace: prod\nresources: [../base]")
	component := pod("extra/side.yaml", "side") + kustomize("extra", "kind: Component\nresources: [side.yaml]")
	for _, tt := range []struct {
		name, files string
		paths       []string
		opts        Options
		want        []string
	}{
		{name: "only roots are built", files: base + prod + pod("base/stray.yaml", "stray"), want: []string{"prod/web in prod", "stray"}},
		{name: "a named base is a root too", files: base + prod, paths: []string{".", "base/kustomization.yaml"}, want: []string{"prod/web in prod", "web in base"}},
		{name: "a base may lie outside the walk", files: base + prod, paths: []string{"prod"}, want: []string{"prod/web in prod"}},
		{name: "an excluded overlay", files: base + prod + kustomize("dev", "bases: [../base]"), opts: Options{Exclude: []string{"prod/"}}, want: []string{"skip prod", "web in dev"}},
		{name: "a Component alone", files: component, want: []string{"skip extra"}},
		{name: "a Component in use", files: component + kustomize("app", "components: [../extra]"), want: []string{"side in app"}},
		{name: "a cycle", files: kustomize("a", "resources: [../b]") + kustomize("b", "resources: [../a]"), want: []string{"render a/kustomization.yaml:1"}},
		{
			name: "a broken patch is named with its line", files: base + kustomize("a", "resources: [../base]\npatches: [path: p.yaml]") + "-- a/p.yaml --\na:\n\tb: c\n",
			want: []string{"render a/kustomization.yaml:1", "syntax a/p.yaml:2"},
		},
		{name: "a misspelt field", files: pod("a/web.yaml", "web") + kustomize("a", "resuorces: [web.yaml]"), want: []string{"render a/kustomization.yaml:1", "web"}},
		{
			name:  "what is remote or missing hides nothing, though a patch loses its target",
			files: pod("a/web.yaml", "web") + pod("a/patch.yaml", "far") + kustomize("a", "resources:\n- git@example.invalid:x/y\n- web.yaml\n- gone.yaml\npatchesStrategicMerge: [patch.yaml]"),
			want:  []string{"remote a/kustomization.yaml:2", "render a/kustomization.yaml:4", "web in a"},
		},
		{
			name: "a broken document hides nothing", files: pod("a/web.yaml", "web") + "---\nkind: [\n" + kustomize("a", "resources: [web.yaml]"),
			want: []string{"syntax a/web.yaml:10", "web in a"},
		},
		{
			name: "plugins and helmCharts are refused", want: []string{"remote a/kustomization.yaml:3", "render a/kustomization.yaml:2", "web in a"},
			files: pod("a/web.yaml", "web") + "-- a/sops.yaml --\n{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: x}}\n" +
				kustomize("a", "resources: [web.yaml]\ngenerators: [sops.yaml]\nhelmCharts: [{name: redis}]"),
		},
		{
			name: "the patch of a transformer is not a manifest", want: []string{"web in a"},
			files: pod("a/web.yaml", "web") + pod("a/patch.yaml", "web") + kustomize("a", "resources: [web.yaml]\ntransformers: [t.yaml]") +
				"-- a/t.yaml --\n{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: patch.yaml}\n",
		},
		{
			name: "subcharts go through the parent", opts: Options{HelmValues: []string{".v/v.yaml"}, HelmSet: []string{"on.name=set"}},
			files: chartOf("c", "c", "dependencies: [{name: sub, version: 1.0.0, alias: 'on'}, {name: extra, version: 1.0.0, condition: wanted}]") +
				"-- .v/v.yaml --\n{wanted: false, 'on': {name: file}}\n" +
				chartOf("c/charts/sub", "sub", "") + pod("c/charts/sub/templates/p.yaml", "{{ .Release.Name }}-{{ .Values.name }}") +
				chartOf("c/charts/extra", "extra", "") + pod("c/charts/extra/templates/p.yaml", "unwanted"),
			want: []string{"release-name-set in c", "skip .v"},
		},
		{
			name: "a local dependency is loaded, and a remote one named",
			files: chartOf("c", "c", "dependencies:\n- {name: lib, version: 1.0.0, repository: 'file://../lib'}\n- {name: far, version: 1.0.0, repository: 'oci://example.invalid'}") +
				chartOf("lib", "lib", "") + pod("lib/templates/p.yaml", "lib"),
			want: []string{"lib in c", "remote c/Chart.yaml:6"},
		},
		{name: "a template that fails", files: chartOf("c", "c", "") + pod("c/templates/p.yaml", `{{ required "no name" .Values.name }}`), want: []string{"render c/templates/p.yaml:4"}},
		{name: "a library chart", files: chartOf("c", "c", "type: library"), want: []string{"skip c"}},
		{name: ".helmignore", files: chartOf("c", "c", "") + pod("c/templates/p.yaml", "p") + "-- c/.helmignore --\np.yaml\n"},
		{
			name: "Flux replaces the plain build", want: []string{"shop/side in base (Flux a)", "shop/web in base (Flux a)"},
			files: base + component + flux("ks/kustomization.yaml", "a", "path: ./base, targetNamespace: shop, components: [../extra]"),
		},
		{
			name: "Flux deploys itself", want: []string{"web in base"},
			files: base + flux("cluster/flux-system/sync.yaml", "flux-system", "path: ./cluster") +
				kustomize("cluster/flux-system", "resources: [sync.yaml]") + flux("cluster/apps.yaml", "apps", "path: ./base"),
		},
		{
			name: "a child counts only as its parent patches it", want: []string{"patched/web in base (Flux child)"},
			files: base + flux("a/child.yaml", "child", "path: base") + flux("z/top.yaml", "top",
				`path: a, patches: [{target: {kind: Kustomization}, patch: '[{"op": "add", "path": "/spec/targetNamespace", "value": "patched"}]'}]`),
		},
		{
			name: "two clusters give two forms of one path", want: []string{"a in apps (Flux apps)", "b in apps (Flux flux-system/apps in two/ks.yaml)"},
			files: pod("apps/p.yaml", "${NAME}") + flux("one/ks.yaml", "apps", "path: apps, postBuild: {substitute: {NAME: a}}") +
				flux("two/ks.yaml", "apps", "path: apps, postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}") +
				kustomize("two/vars", "configMapGenerator: [{name: vars, literals: [NAME=b], options: {disableNameSuffixHash: true}}]"),
		},
		{name: "a Flux path that is missing", files: flux("ks.yaml", "a", "path: ./gone"), want: []string{"render ks.yaml:2"}},
		{
			name: "a remote Flux source", want: []string{"skip Kustomization flux-system/a", "web in base"},
			files: base + flux("ks.yaml", "a", "path: ./base, targetNamespace: x, sourceRef: {kind: OCIRepository, name: far}"),
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.paths == nil {
				tt.paths = []string{"."}
			}
			result := renderer(tt.files, tt.opts).Load(tt.paths).All()
			if diff := cmp.Diff(tt.want, describe(result)); diff != "" {
				t.Errorf("-want +got:\n%s\n%v", diff, result.Diagnostics.Err())
			}
		})
	}
}

func TestWhereAFieldWasSet(t *testing.T) {
	const image = "spec.containers.0.image"
	overlay := func(text string) string {
		return pod("base/web.yaml", "web") + kustomize("base", "namePrefix: x-\nresources: [web.yaml]") + kustomize("prod", "resources: [../base]\n"+text)
	}
	patch := "-- prod/p.yaml --\n{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [\n  {name: side, image: side:1},\n  {name: app, image: app:2}]}}\n"
	for _, tt := range []struct{ name, files, path, want string }{
		{"the base", overlay(""), image, "base/web.yaml:8"},
		{"the parent of a missing field", overlay("patches: [path: p.yaml]") + patch, "spec.containers.1.securityContext", "base/web.yaml:7"},
		{"a merge patch, by the item's name", overlay("patches: [path: p.yaml]") + patch, "spec.containers.1.image", "prod/p.yaml:3"},
		{"a container that a patch added", overlay("patches: [path: p.yaml]") + patch, "spec.containers.0.securityContext", "prod/p.yaml:2"},
		{"images wins over a patch", overlay("patches: [path: p.yaml]\nimages:\n- name: app\n  newTag: latest") + patch, "spec.containers.1.image", "prod/kustomization.yaml:5"},
		{"labels", overlay("labels:\n- pairs:\n    team: a"), "metadata.labels.team", "prod/kustomization.yaml:4"},
		{
			"an inline JSON patch", overlay("patches:\n- target: {kind: Pod}\n  patch: |-\n    - op: replace\n      path: /spec/containers/0/image\n      value: app:3"),
			image, "prod/kustomization.yaml:7",
		},
		{
			"the patch that removed it", overlay("patchesJson6902: [{target: {version: v1, kind: Pod, name: x-web}, path: ops.yaml}]") +
				"-- prod/ops.yaml --\n- op: remove\n  path: /spec/containers/0/image\n", image, "prod/ops.yaml:2",
		},
		{
			"a replacement, by file alone", overlay("replacements: [{source: {kind: Pod}, targets: [{select: {kind: Pod}, fieldPaths: [spec.containers.0.image]}]}]"),
			image, "prod/kustomization.yaml:0",
		},
		{"a Flux image", overlay("") + flux("ks.yaml", "a", "path: prod,\n images: [{name: app, newTag: latest}]"), image, "ks.yaml:3"},
		{"a template", chartOf("c", "c", "") + strings.Replace(pod("c/templates/p.yaml", "p"), "app:1", "{{- /* a\n*/}} {{ .Chart.Name }}", 1), image, "c/templates/p.yaml:8"},
		{
			"a template that does not show the field", chartOf("c", "c", "") + "-- c/values.yaml --\ncontainers: [image: x]\n" +
				"-- c/templates/p.yaml --\napiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {{- toYaml .Values | nindent 2 }}\n", image, "c/templates/p.yaml:0",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result := renderer(tt.files, Options{}).Load([]string{"."}).All()
			if result.Diagnostics.HasErrors() {
				t.Fatal(result.Diagnostics.Err())
			}
			o := result.Objects[len(result.Objects)-1]
			at := diag.Pos{Source: o.Source, Path: strings.Split(tt.path, ".")}.LocateIn(o.Tree())
			if got := fmt.Sprintf("%s:%d", at.File, at.Line); got != tt.want {
				t.Errorf("%s of %s is at %s, want %s", tt.path, o, got, tt.want)
			}
		})
	}
}

func TestSubstitution(t *testing.T) {
	files := flux("ks.yaml", "a", "path: app, postBuild: {substitute: {COUNT: '3'}, substituteFrom: [{kind: Secret, name: s}]}") + `
-- s.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {TOKEN: aHVudGVyMg==, COUNT: OQ==, SEALED: "ENC[AES256_GCM,data:x]"}}
-- app/a.yaml --
apiVersion: example.com/v1
kind: Thing
metadata: {name: a}
spec: ["${COUNT}", "${TAG:=latest}", "${NONE}/${TOKEN}", "$${COUNT} $COUNT", "v${A:-${COUNT}}", "${SEALED}"]
---
apiVersion: example.com/v1
kind: Thing
metadata: {name: b, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}}
spec: ["${COUNT}"]
`
	objects := renderer(files, Options{}).Load([]string{"."}).All().Objects
	a, b := objects[2], objects[3]
	got := value.JSON([]any{a.Tree()["spec"], a.Substitution().Unset, a.Substitution().Secrets, b.Tree()["spec"]})
	if want := `[[3,"latest","${NONE}/hunter2","${COUNT} $COUNT","v3","${SEALED}"],["NONE","SEALED"],["hunter2"],["${COUNT}"]]`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("fetched %s", r.URL) }))
	defer server.Close()
	for _, text := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]", "transformers: [URL]",
		"generators: [URL]", "validators: [URL]", "patches: [path: URL]", "patchesStrategicMerge: [URL]", "replacements: [path: URL]",
		"openapi: {path: URL}", "configMapGenerator: [{name: a, files: [k=URL]}]", "secretGenerator: [{name: a, envs: [URL]}]", "RESOURCES: [URL]",
		"transformers:\n- |\n  {apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: 'URL'}",
	} {
		url := server.URL + "/team/app"
		problems := renderer(kustomize("a", strings.ReplaceAll(text, "URL", url)), Options{}).Load([]string{"."}).All().Diagnostics
		if err := problems.Err(); err == nil || !strings.Contains(err.Error(), url) || !strings.Contains(err.Error(), "fetches nothing") {
			t.Errorf("%s gave %v, want it refused by name", text, err)
		}
	}
}

func TestBuildErrorsQuoteNoSecret(t *testing.T) {
	for _, text := range []string{
		"secretGenerator: [{name: a, literals: [hunter2]}]",
		"patches: [patch: 'stringData: {a: hunter2']",
		"patchesStrategicMerge: ['{kind: Secret, stringData: {a: hunter2}}']",
		"resources: [s.yaml]\n-- a/s.yaml --\n{apiVersion: v1, kind: Secret, metadata: {}, stringData: {a: hunter2}}",
		"secretGenerator: [{name: a, literals: [a=hunter2, a=hunter2]}]",
		"secretGenerator: [{name: a, literals: [a=hunter2], behavior: merge}]",
	} {
		if err := renderer(kustomize("a", text), Options{}).Load([]string{"."}).All().Diagnostics.Err(); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v, want an error without the value", text, err)
		}
	}
}

func TestChartsRenderTheSameTwice(t *testing.T) {
	files := chartOf("c", "c", "") + pod("c/templates/p.yaml", "p-{{ randAlphaNum 9 }}-{{ uuidv4 }}-{{ now.UnixNano }}")
	name := func() string { return renderer(files, Options{}).Load([]string{"."}).All().Objects[0].Name }
	if first, second := name(), name(); first != second {
		t.Errorf("got %s, then %s", first, second)
	}
}

func TestChangeAffects(t *testing.T) {
	files := pod("base/web.yaml", "web") + kustomize("base", "resources: [web.yaml]") + pod("lone.yaml", "lone") +
		kustomize("dev", "resources: [../base, gone.yaml]") + kustomize("prod", "resources: [../base]\nconfigMapGenerator: [{name: c, files: [app.conf]}]") +
		"-- prod/app.conf --\n" + chartOf("c", "c", "") + pod("apps/p.yaml", "p") + flux("ks.yaml", "a", "path: apps")
	for path, want := range map[string]string{
		"./base/web.yaml": "dev prod", "prod/app.conf": "prod", "dev/gone.yaml": "dev", "lone.yaml": "lone.yaml", "README.md": "",
		"c/templates/deleted.yaml": "c", "ks.yaml": "ks.yaml apps", "apps": "apps",
	} {
		r := renderer(files, Options{})
		var got []string
		for _, unit := range r.Load([]string{"."}).Units {
			if r.Change([]string{path}).Affects(unit) {
				got = append(got, unit.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s affects %v, want %s", path, got, want)
		}
	}
}
