package render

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
)

const (
	chartFile    = "Chart.yaml"
	maxChartSize = 100 << 20 // Helm's own limit
)

// release is one chart on its way to objects.
type release struct {
	*Renderer
	unit *Unit
	size int64
	// paths gives the canonical file of a template by the address of its first
	// byte, which stays the same when Helm renames a subchart to its alias.
	paths map[*byte]string
}

// load reads the chart in a canonical folder, with the dependencies that are at hand.
func (r *release) load(dir string) (*chart.Chart, error) {
	r.unit.folders = append(r.unit.folders, dir)
	patterns, _ := r.files.ReadFile(filepath.Join(dir, ignore.HelmIgnore)) // it is optional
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
	entries, err := r.files.ReadDir(dir)
	if err != nil || slices.Contains(parents, dir) {
		return nil, err
	}
	var files []*archive.BufferedFile
	for _, entry := range entries {
		name, file := path.Join(prefix, entry.Name()), r.files.Canonical(filepath.Join(dir, entry.Name()))
		info, err := r.files.Stat(file)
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
	data, err := r.files.ReadFile(file)
	r.unit.reads[file] = true
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); len(data) > 0 {
		r.paths[&data[0]] = file
	}
	deployed := strings.Contains("/"+name, "/templates/") || strings.Contains("/"+name, "/crds/")
	if !deployed && isYAML(name) && bytes.Contains(data, []byte("\nkind:")) {
		r.unit.Skipped = append(r.unit.Skipped, loader.Skip{Path: r.display(file), Reason: "in a chart, but not a template"})
	}
	return data, err
}

// completeDependencies loads those that are folders of the repository, and reports and drops those that are missing.
func (r *release) completeDependencies(c *chart.Chart, dir string) error {
	var kept []*chart.Dependency
	for i, dependency := range c.Metadata.Dependencies {
		folder, local := strings.CutPrefix(dependency.Repository, "file://")
		folder = r.files.Canonical(filepath.Join(dir, folder))
		switch {
		case slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dependency.Name }):
		case local && r.isDir(folder) && len(r.unit.folders) < maxLocalDependencies:
			sub, err := r.load(folder)
			if err != nil {
				return fmt.Errorf("dependency %s: %w", dependency.Name, err)
			}
			c.AddDependency(sub)
		default:
			r.unit.Diagnostics.Errorf(r.chartPos(dir).Field("dependencies").Index(i), CodeRemote,
				"the dependency %s is not in charts/, and kpol fetches nothing; run `helm dependency build`",
				strings.TrimSpace(dependency.Name+" "+dependency.Version+" "+withoutPassword(dependency.Repository)))
			continue
		}
		kept = append(kept, dependency)
	}
	c.Metadata.Dependencies = kept
	for _, sub := range c.Dependencies() {
		if folder := filepath.Join(dir, "charts", sub.Name()); r.isDir(folder) {
			if err := r.completeDependencies(sub, folder); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxLocalDependencies ends a cycle of charts that depend on each other.
const maxLocalDependencies = 100

func (r *release) chartPos(dir string) diag.Pos {
	file := filepath.Join(dir, chartFile)
	data, _ := r.files.ReadFile(file) // without it, the position has no line
	if documents, _ := loader.ParseDocuments(r.display(file), data); len(documents) > 0 {
		return diag.Pos{Source: documents[0].Source}
	}
	return diag.InFile(r.display(file), 0)
}
