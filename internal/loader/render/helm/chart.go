package helm

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartloader "helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
)

// ChartFile is the file that makes a folder a chart.
const ChartFile = "Chart.yaml"

const maxChartSize = 100 << 20 // Helm's own limit

// release is one chart on its way to objects.
type release struct {
	*Renderer
	unit *unit.Unit
	size int64
	// paths gives the canonical file of a template by the address of its first
	// byte, which stays the same when Helm renames a subchart to its alias.
	paths map[*byte]string
}

// load reads the chart in a canonical folder, with the dependencies that are at hand.
func (r *release) load(dir string) (*chart.Chart, error) {
	r.unit.Folders = append(r.unit.Folders, dir)
	patterns, _ := r.tree.ReadFile(filepath.Join(dir, ignore.HelmIgnore)) // it is optional
	rules, err := ignore.Parse(bytes.NewReader(patterns))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
	}
	rules.AddDefaults()
	files, err := r.gather(dir, "", rules, nil)
	if err != nil {
		return nil, err
	}
	loaded, err := chartloader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	return loaded, r.completeDependencies(loaded, dir)
}

// gather returns the files below a folder of a chart. The canonical folders above it are in parents.
func (r *release) gather(dir, prefix string, rules *ignore.Rules, parents []string) ([]*archive.BufferedFile, error) {
	entries, err := r.tree.ReadDir(dir)
	if err != nil || slices.Contains(parents, dir) {
		return nil, err
	}
	var files []*archive.BufferedFile
	for _, entry := range entries {
		name, file := path.Join(prefix, entry.Name()), r.tree.Canonical(filepath.Join(dir, entry.Name()))
		info, err := r.tree.Stat(file)
		switch {
		case err != nil:
			return nil, err
		case entry.Name() == ".git" || rules.Ignore(name, info):
		case info.IsDir():
			below, err := r.gather(file, name, rules, append(parents, dir))
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case info.Mode().IsRegular():
			if r.size += info.Size(); r.size > maxChartSize {
				return nil, errors.New("its files are larger than the limit of 100 MiB")
			}
			data, err := r.readChartFile(file, name)
			if err != nil {
				return nil, err
			}
			files = append(files, &archive.BufferedFile{Name: name, Data: data})
		}
	}
	return files, nil
}

func (r *release) readChartFile(file, name string) ([]byte, error) {
	data, err := r.tree.ReadFile(file)
	r.unit.Reads[file] = true
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); len(data) > 0 {
		r.paths[&data[0]] = file
	}
	deployed := strings.Contains("/"+name, "/templates/") || strings.Contains("/"+name, "/crds/")
	if !deployed && source.IsYAML(name) && bytes.Contains(data, []byte("\nkind:")) {
		r.unit.Skipped = append(r.unit.Skipped, loader.Skip{Path: r.tree.Display(file), Reason: "in a chart, but not a template"})
	}
	return data, err
}

// completeDependencies loads those that are at hand outside charts/, and reports and drops those that are missing.
func (r *release) completeDependencies(c *chart.Chart, dir string) error {
	var kept []*chart.Dependency
	for i, dependency := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name }) {
			remote := source.Remote{URL: dependency.Repository, Chart: dependency.Name, Version: dependency.Version}
			folder, err := r.folderOf(remote, dir)
			if err != nil {
				r.unit.Diagnostics.Errorf(r.chartPos(dir).Field("dependencies").Index(i), unit.CodeRemote,
					"the dependency %s is not in charts/, and %v; run `helm dependency build`", remote, err)
				continue
			}
			sub, err := r.load(folder)
			if err != nil {
				return fmt.Errorf("dependency %s: %w", dependency.Name, err)
			}
			c.AddDependency(sub)
		}
		kept = append(kept, dependency)
	}
	c.Metadata.Dependencies = kept
	for _, sub := range c.Dependencies() {
		if folder := filepath.Join(dir, "charts", sub.Name()); r.tree.IsDir(folder) {
			if err := r.completeDependencies(sub, folder); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxDependencies ends a cycle of charts that depend on each other.
const maxDependencies = 100

// folderOf returns the canonical folder of a dependency of the chart in dir.
func (r *release) folderOf(dependency source.Remote, dir string) (string, error) {
	if len(r.unit.Folders) >= maxDependencies {
		return "", source.ErrNotAtHand
	}
	if relative, local := strings.CutPrefix(dependency.URL, "file://"); local && r.tree.IsDir(filepath.Join(dir, relative)) {
		return r.tree.Canonical(filepath.Join(dir, relative)), nil
	}
	folder, err := r.tree.Resolve(dependency)
	if err != nil {
		return "", err
	}
	return r.tree.Canonical(folder), nil
}

func (r *release) chartPos(dir string) diag.Pos {
	file := filepath.Join(dir, ChartFile)
	data, _ := r.tree.ReadFile(file) // without it, the position has no line
	if documents, _ := loader.ParseDocuments(r.tree.Display(file), data); len(documents) > 0 {
		return diag.Pos{Source: documents[0].Source}
	}
	return diag.InFile(r.tree.Display(file), 0)
}
