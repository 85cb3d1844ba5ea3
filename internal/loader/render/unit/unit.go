// Package unit holds what every renderer yields: some objects, and the files that they came from.
package unit

import (
	"iter"
	"maps"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
)

// The codes of the renderers' diagnostics.
const (
	CodeRemote diag.Code = "remote" // a reference that would have to be fetched
	CodeRender diag.Code = "render" // a kustomization, chart or Flux path that does not build
)

// NotRendered is the reason of a skip for an object whose source is not at hand.
const NotRendered = "not rendered: the object is judged, but not what it deploys"

// Kind says how a Unit came about.
type Kind string

// The kinds.
const (
	File          Kind = "file"
	Kustomization Kind = "kustomization"
	Chart         Kind = "chart"
	Flux          Kind = "Flux path"
)

// Unit is a plain file or a rendered root, with what it holds.
type Unit struct {
	Kind Kind
	Name string // the file, or the Root of its objects' sources
	Path string // the file or folder
	loader.Result

	Definition string          // the canonical file that defines it
	Reads      map[string]bool // canonical files that shaped it, or would if they existed
	Folders    []string        // canonical folders of which any file may shape it
}

// Folded returns the canonical files that were read to render the unit.
func (u *Unit) Folded() iter.Seq[string] { return maps.Keys(u.Reads) }
