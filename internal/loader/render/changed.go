package render

import (
	"path/filepath"
	"slices"

	"github.com/kpol-dev/kpol/internal/loader/render/kustomize"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
)

// Change is the set of paths that a commit touches.
type Change struct {
	tree    *source.Tree
	files   map[string]bool // canonical
	folders []string
	deleted []string
}

// Change resolves the paths of a commit. They may be folders, or gone.
func (r *Renderer) Change(paths []string) *Change {
	c := &Change{tree: r.tree, files: map[string]bool{}}
	for _, path := range paths {
		name := r.tree.Canonical(path)
		c.files[name] = true
		switch info, err := r.tree.Stat(path); {
		case err != nil && kustomize.IsFileName(name): // what it listed now stands alone
			c.folders = append(c.folders, filepath.Dir(name))
			fallthrough
		case err != nil:
			c.deleted = append(c.deleted, name)
		case info.IsDir():
			c.folders = append(c.folders, name)
		}
	}
	return c
}

// Affects reports whether a unit read any of the paths.
func (c *Change) Affects(u *unit.Unit) bool {
	for file := range u.Reads {
		if c.holds(file) {
			return true
		}
	}
	return c.holds(u.Definition) || slices.ContainsFunc(u.Folders, c.touches)
}

// Touches reports whether any of the paths is, or lies below, one of these.
func (c *Change) Touches(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return path != "" && c.touches(c.tree.Canonical(path)) })
}

// Deletes reports whether a YAML or JSON file below one of these paths is gone.
func (c *Change) Deletes(paths []string) bool {
	return slices.ContainsFunc(c.deleted, func(file string) bool {
		return (source.IsYAML(file) || filepath.Ext(file) == ".json") &&
			slices.ContainsFunc(paths, func(path string) bool { return source.Within(c.tree.Canonical(path), file) })
	})
}

func (c *Change) holds(file string) bool {
	return c.files[file] || slices.ContainsFunc(c.folders, func(dir string) bool { return source.Within(dir, file) })
}

func (c *Change) touches(name string) bool {
	for file := range c.files {
		if source.Within(name, file) {
			return true
		}
	}
	return c.holds(name)
}
