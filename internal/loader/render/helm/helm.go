// Package helm renders charts as `helm template` does, but the same on every run.
// Templates get no cluster and no DNS, and values.schema.json is not read, since
// Helm would download what it refers to. Helm logs values to the standard logger,
// and has no option against that: the program must mute it.
package helm

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartloader "helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/parallel"
	"github.com/kpol-dev/kpol/internal/value"
)

// releaseName is the one that `helm template` uses.
const releaseName = "release-name"

// Options say how to render every chart.
type Options struct {
	Values    []string // files
	Set       []string // assignments, as for helm's --set
	Namespace string
	Now       time.Time
	Workers   int // below 1, every core
}

// Renderer renders each chart only once. It renders charts in parallel, but is not itself safe for concurrent use.
type Renderer struct {
	tree   *source.Tree
	opts   Options
	charts map[string]*unit.Unit // by canonical folder
}

// New returns a Renderer that reads from tree.
func New(tree *source.Tree, opts Options) *Renderer {
	return &Renderer{tree: tree, opts: opts, charts: map[string]*unit.Unit{}}
}

// Render returns the units of the charts in canonical folders, but for those that are part of another.
func (r *Renderer) Render(dirs []string) []*unit.Unit {
	dirs = slices.Compact(slices.Sorted(slices.Values(dirs)))
	units := make([]*unit.Unit, len(dirs))
	parallel.For(r.opts.Workers, len(dirs), func(i int) {
		if units[i] = r.charts[dirs[i]]; units[i] == nil {
			units[i] = r.renderChart(dirs[i])
		}
	})
	dependencies := map[string]bool{}
	for i, u := range units {
		r.charts[dirs[i]] = u
		for _, folder := range u.Folders[1:] {
			dependencies[folder] = true
		}
	}
	return slices.DeleteFunc(units, func(u *unit.Unit) bool { return dependencies[u.Folders[0]] && !u.Diagnostics.HasErrors() })
}

func (r *Renderer) renderChart(dir string) *unit.Unit {
	u := &unit.Unit{Kind: unit.Chart, Name: r.tree.Display(dir), Path: r.tree.Display(dir), Definition: filepath.Join(dir, ChartFile), Reads: map[string]bool{}}
	rel := &release{Renderer: r, unit: u, paths: map[*byte]string{}}
	loaded, err := rel.load(dir)
	switch {
	case err != nil:
	case loaded.Metadata.Type == "library":
		u.Skipped = append(u.Skipped, loader.Skip{Path: u.Name, Reason: "library chart"})
	default:
		err = rel.render(loaded)
	}
	if err != nil {
		u.Diagnostics.Errorf(rel.errorPos(loaded, err), unit.CodeRender, "the chart %s does not render: %v", u.Name, err)
	}
	return u
}

// values returns those of the flags. Each chart needs its own, since Helm writes to them.
func (r *release) values() (map[string]any, error) {
	values := map[string]any{}
	for _, file := range r.opts.Values {
		r.unit.Reads[r.tree.Canonical(file)] = true
		data, err := r.tree.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("--helm-values: %w", err)
		}
		more, err := chartloader.LoadValues(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("--helm-values %s: %w", file, err)
		}
		values = chartloader.MergeMaps(values, more)
	}
	for _, assignment := range r.opts.Set {
		if err := strvals.ParseInto(assignment, values); err != nil {
			return nil, fmt.Errorf("--helm-set: %w", err)
		}
	}
	return values, nil
}

func (r *release) render(c *chart.Chart) error {
	values, err := r.values()
	if err != nil {
		return err
	}
	if err := chartutil.ProcessDependencies(c, values); err != nil {
		return err
	}
	capabilities := common.DefaultCapabilities.Copy()
	if version, err := common.ParseKubeVersion(kubeVersion); err == nil {
		capabilities.KubeVersion = *version
	}
	options := common.ReleaseOptions{Name: releaseName, Namespace: r.opts.Namespace, Revision: 1, IsInstall: true}
	const skipSchema = true // Helm would download what values.schema.json refers to
	scope, err := commonutil.ToRenderValuesWithSchemaValidation(c, values, options, capabilities, skipSchema)
	if err != nil {
		return err
	}
	outputs, err := engine.Engine{CustomTemplateFuncs: steadyFunctions(r.opts.Now)}.RenderWithContext(context.Background(), c, scope)
	if err != nil {
		return err
	}
	for _, crd := range c.CRDObjects() {
		r.add(r.templateOf(crd.File), string(crd.File.Data))
	}
	templates := r.templates(c)
	for _, name := range value.Keys(outputs) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			r.add(templates[name], outputs[name])
		}
	}
	return nil
}

// kubeVersion is that of the API types that kpol is built with.
const kubeVersion = "v1.37.0"

// templates returns those of a chart and its subcharts, by the names that Helm gives them.
func (r *release) templates(c *chart.Chart) map[string]template {
	templates := map[string]template{}
	for _, file := range c.Templates {
		templates[path.Join(c.ChartFullPath(), file.Name)] = r.templateOf(file)
	}
	for _, sub := range c.Dependencies() {
		maps.Copy(templates, r.templates(sub))
	}
	return templates
}

// templateOf stands a file from a packaged dependency in for the Chart.yaml that asks for it.
func (r *release) templateOf(file *common.File) template {
	if len(file.Data) == 0 || r.paths[&file.Data[0]] == "" {
		return template{file: r.tree.Display(r.unit.Definition)}
	}
	return template{file: r.tree.Display(r.paths[&file.Data[0]]), text: string(file.Data)}
}

func (r *release) add(t template, output string) {
	parsed := loader.ParseOutput(t.file, []byte(output))
	for _, problem := range parsed.OfText {
		problem.Message = fmt.Sprintf("line %d of the template's output: %s", problem.Pos.Source.Line, problem.Message)
		problem.Pos = diag.InFile(t.file, 0)
	}
	parsed.Objects = slices.DeleteFunc(parsed.Objects, func(o *kube.Object) bool {
		locator := &templateLocator{template: t, output: output, inOutput: o.Source.Locator}
		// In place, since the diagnostics about the object point at it too.
		*o.Source = diag.Source{File: t.file, Line: locator.place(o.Source.Line).Line, Locator: locator}
		o.Rendering = &kube.Rendering{Root: r.unit.Name}
		if isTestHook(o) {
			parsed.Skipped = append(parsed.Skipped, loader.Skip{Path: t.file, Reason: "test hook of a chart"})
		}
		return isTestHook(o)
	})
	r.unit.Join(&parsed.Result)
}

func isTestHook(o *kube.Object) bool {
	for event := range strings.SplitSeq(o.Annotations().Get("helm.sh/hook"), ",") {
		if !strings.HasPrefix(strings.ToLower(strings.TrimSpace(event)), "test") {
			return false
		}
	}
	return true
}

var templateLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([^\s(]+/templates/[^\s:]+):(\d+)`) })

// errorPos returns the line of the template that an error names, or else the Chart.yaml.
func (r *release) errorPos(c *chart.Chart, err error) diag.Pos {
	if match := templateLine().FindStringSubmatch(err.Error()); match != nil && c != nil {
		if t := r.templates(c)[match[1]]; t.text != "" {
			line, _ := strconv.Atoi(match[2])
			return diag.InFile(t.file, line)
		}
	}
	return diag.InFile(r.tree.Display(r.unit.Definition), 0)
}
