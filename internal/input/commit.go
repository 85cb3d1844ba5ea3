package input

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/input/fixture"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/loader/render/source"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
)

// Commit names the files that changed.
type Commit struct {
	Paths []string
	// Settings are the paths that can change any verdict: all that the run reads beside its policies, manifests and Helm values.
	Settings []string
	// MayHaveMoved picks the objects that a baseline lists under another root. Such namesakes are judged
	// together, since they compete for its entry. It may be nil.
	MayHaveMoved func(*kube.Object) bool
	// Spares leaves out the manifests, and leaves unbuilt the kustomizations, that have no bearing on what is judged.
	Spares bool
}

// impact is what a commit affects, if that is not everything.
type impact struct {
	*Commit
	change *render.Change
	past   past
}

func (i *impact) affects(u *unit.Unit) bool { return i.change.Affects(u) || i.past.affects(u) }

// weigh finds a commit's impact, and builds the roots whose problems count.
func (r *reading) weigh(opts Options) {
	found := &impact{Commit: opts.Commit, change: r.repository.Change(opts.Commit.Paths)}
	r.build(func(s render.Spared) bool { return len(r.names) > 0 || shapesCluster(s) || found.affects(s.Unit) })
	if cause := r.affectsAll(opts, found); cause != "" {
		r.notes = append(r.notes, "changed: "+cause+", so everything is judged")
		r.buildAll()
		return
	}
	r.impact = found
	r.build(func(s render.Spared) bool { return found.past.affects(s.Unit) })
}

// affectsAll returns why a commit can change any verdict, or else "", and then the impact has its past.
func (r *reading) affectsAll(opts Options, found *impact) (cause string) {
	change := found.change
	ignores := slices.ContainsFunc(opts.Commit.Paths, func(path string) bool { return filepath.Base(path) == ".gitignore" })
	if ignores || change.Touches(opts.settings()) || change.Deletes(slices.Concat(opts.Policies, opts.Exceptions)) || r.changesPolicies(change) {
		return "a policy or a setting"
	}
	if found.past = r.pastOf(opts, change); len(found.past.unexplained) > 0 {
		return "git does not show what the deleted " + found.past.unexplained[0] + " held"
	}
	if i := slices.IndexFunc(found.past.lost, policydoc.Is); i >= 0 {
		return found.past.lost[i].String() + " is gone"
	}
	return ""
}

// settings adds what the context file names. It leaves out this repository, if --source names it: each root knows what it reads of that.
func (o Options) settings() []string {
	named := fixture.ReadContext(o.ContextFile, &diag.List{}).Paths() // its problems are known
	return slices.DeleteFunc(slices.Concat(o.Commit.Settings, named), func(path string) bool {
		return slices.ContainsFunc(o.Folders, func(served string) bool { return strings.HasSuffix(served, "="+path) }) &&
			source.Within(loader.Canonical(path), loader.Canonical("."))
	})
}

// changesPolicies reports whether a commit affects a policy, an exception, or what lies beside the policies for them to read.
func (r *reading) changesPolicies(change *render.Change) bool {
	judges := func(o *kube.Object) bool { return policydoc.IsCompanion(o) || r.ownPolicies && policydoc.IsPolicy(o) }
	manifests := map[string]bool{}
	for _, u := range r.repository.Resources.Units {
		if manifests[u.Name] = true; slices.ContainsFunc(u.Objects, judges) && change.Affects(u) {
			return true
		}
	}
	return slices.ContainsFunc(r.repository.Policies.Units, func(u *unit.Unit) bool {
		return change.Affects(u) && (!manifests[u.Name] || slices.ContainsFunc(u.Objects, policydoc.Is))
	})
}

// dropUnaffectedUnits also drops what was said about them.
func (r *reading) dropUnaffectedUnits(change *render.Change, isAffected func(*unit.Unit) bool) {
	resources, foreign := r.repository.Resources, map[*diag.Diagnostic]bool{}
	for _, problem := range resources.All().Diagnostics {
		foreign[problem] = problem.Code != diag.CodeInput && !change.Touches([]string{problem.Pos.Locate().File})
	}
	resources.Units = slices.DeleteFunc(resources.Units, func(u *unit.Unit) bool { return !isAffected(u) })
	for _, u := range slices.Concat(r.repository.Policies.Units, resources.Units) {
		for _, problem := range u.Diagnostics {
			foreign[problem] = false
		}
	}
	r.problems = slices.DeleteFunc(r.problems, func(d *diag.Diagnostic) bool { return foreign[d] })
	r.skipped = slices.DeleteFunc(r.skipped, func(s loader.Skip) bool { return !change.Touches([]string{s.Path}) })
}
