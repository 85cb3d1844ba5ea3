package flux

import (
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render/kustomize"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

// bootstrapSource is the name that `flux bootstrap` gives the repository itself.
const bootstrapSource = "flux-system"

// syncing is a Flux Kustomization whose path is in this repository.
type syncing struct {
	*Renderer
	walk   *Deployments
	from   *deployment
	parent *unit.Unit
	object *kube.Object
	spec   map[string]any
	dir    string // canonical

	change alteration
	ahead  *kustomize.Draft // built with its siblings
}

// alteration holds the fields of a Flux Kustomization that change what its path builds.
type alteration struct {
	TargetNamespace, NamePrefix, NameSuffix string
	Components                              []string
	IgnoreMissingComponents                 bool
	Patches                                 []types.Patch
	Images                                  []types.Image
	CommonMetadata                          struct{ Labels, Annotations map[string]string }
}

// newSync says why, if a Kustomization is not followed.
func (d *Deployments) newSync(from *deployment, parent *unit.Unit, o *kube.Object) (s *syncing, followed bool) {
	s = &syncing{Renderer: d.renderer, walk: d, from: from, parent: parent, object: o, spec: value.MapAt(o.Tree(), "spec")}
	written := value.StringAt(s.spec, "path")
	relative := path.Clean("/" + written)[1:] // Flux keeps a path inside its source
	dir, found := s.locate(relative)
	s.dir = dir
	kind, name := value.StringAt(s.spec, "sourceRef", "kind"), value.StringAt(s.spec, "sourceRef", "name")
	own := kind == "GitRepository" && name == bootstrapSource
	// Any repository has a top folder, so finding that path here proves nothing.
	likely := found && relative != "" && (name == bootstrapSource || kind == "GitRepository" && !s.isOtherRepository(name))
	switch {
	case !own && !likely, !found && (relative == "" || strings.Contains(relative, "${")):
		from.leftOut.Skipped = append(from.leftOut.Skipped, loader.Skip{Path: o.String(), Reason: unit.NotRendered})
	case !found:
		from.leftOut.Diagnostics.Errorf(o.Pos().Field("spec", "path"), unit.CodeRender, "the path %s of %s is not in this repository", written, o)
	case s.excluded():
		from.leftOut.Skipped = append(from.leftOut.Skipped, loader.Skip{Path: s.tree.Display(s.dir), Reason: "excluded"})
	default:
		return s, true
	}
	return nil, false
}

// locate returns the canonical folder of a path from the top of the repository. The top is that of the
// git work tree, or else the current folder, or else the nearest one above the Kustomization that has the path.
func (s *syncing) locate(relative string) (dir string, found bool) {
	var tops []string
	here := filepath.Dir(s.tree.Canonical(s.object.Source.File))
	gitTop, inGit := loader.GitTop(s.tree, here)
	if inGit {
		tops = append(tops, gitTop)
	}
	if source.Within(s.tree.WorkDir(), here) {
		tops = append(tops, s.tree.WorkDir())
	}
	for dir := here; relative != "" && dir != gitTop && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		tops = append(tops, dir)
	}
	for _, top := range tops {
		if dir := filepath.Join(top, relative); s.tree.IsDir(dir) {
			return s.tree.Canonical(dir), true
		}
	}
	return "", false
}

// isOtherRepository reports whether a GitRepository is known to differ from the one that Flux was bootstrapped with.
func (s *syncing) isOtherRepository(name string) bool {
	address := func(name string) string {
		repository, _ := s.walk.lookup(s.from, s.object, "GitRepository", "", name)
		if repository == nil {
			return ""
		}
		url := strings.TrimSuffix(strings.TrimSuffix(value.StringAt(repository.Tree(), "spec", "url"), "/"), ".git")
		return path.Base(path.Dir(url)) + "/" + path.Base(url) // the same over HTTPS and SSH
	}
	own, other := address(bootstrapSource), address(name)
	return own != "" && other != "" && own != other
}

func (s *syncing) excluded() bool {
	for dir := s.tree.Display(s.dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if loader.Excludes(s.opts.Exclude, dir) {
			return true
		}
	}
	return false
}
