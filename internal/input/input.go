// Package input turns paths and options into clusters: values that say which policies,
// manifests and existing objects belong together, and what stands in for the rest of
// the world. Faulty input is a problem of the result and hides nothing else; only a
// faulty option is an error.
package input

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/input/fixture"
	"github.com/kpol-dev/kpol/internal/input/images"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/outcome"
)

// Inputs is what the paths hold.
type Inputs struct {
	Clusters []*Cluster // by name
	// Remarks holds the problems with the input, what was rendered and what was left out.
	outcome.Remarks
	// Partial says that the clusters have only the manifests that a commit affects.
	Partial bool
	Images  *images.Store
}

// Load reads and renders everything. A run without a policy or without an object is a problem.
func Load(opts Options) (*Inputs, error) {
	base, store, err := opts.Open()
	if err != nil {
		return nil, err
	}
	r, err := read(opts, opts.newLoader(nil), base)
	if err != nil {
		return nil, err
	}
	r.requireWork(r.clusters, opts.Resources)
	partial := opts.Commit != nil && r.narrow(opts)
	in := r.inputs()
	in.Partial, in.Images = partial, store
	if opts.Loaded != nil {
		opts.Loaded(countObjects(in.Clusters))
	}
	return in, nil
}

func countObjects(clusters []*Cluster) (n int) {
	for _, c := range clusters {
		n += len(c.Manifests) + len(c.Payloads)
	}
	return n
}

// reading is Inputs with all that was read to make them, which a run must not hold on to.
type reading struct {
	files      *loader.Loader
	repository *Repository
	clusters   []*Cluster
	problems   diag.List
	skipped    []loader.Skip
	notes      []string
}

func read(opts Options, files *loader.Loader, base cluster.Options) (*reading, error) {
	repository, err := newRepository(files, opts.Runtime, opts.Sources)
	if err != nil {
		return nil, err
	}
	r := &reading{files: files, repository: repository}
	policySide, resourceSide := r.take(repository.Policies.All()), r.take(repository.Resources.All())
	state := r.take(files.Load(opts.objects()))

	base.Client.Namespace, base.Admission.NoDefaults = opts.Namespace, opts.NoDefaults
	r.readKyvernoConfig(opts.KyvernoConfig, &base)
	assumed, err := opts.configure(&base, &r.problems)
	if err != nil {
		return nil, err
	}
	r.clusters = divide(policySide, resourceSide)
	for _, c := range r.clusters {
		c.furnish(base, state, assumed)
	}
	for _, file := range opts.Payloads {
		r.clusters[0].Payloads = append(r.clusters[0].Payloads, fixture.ReadPayloads(file, &r.problems)...)
	}
	return r, nil
}

func (r *reading) take(loaded *loader.Result) []*kube.Object {
	r.problems.Join(loaded.Diagnostics)
	r.skipped = append(r.skipped, loaded.Skipped...)
	return loaded.Objects
}

func (r *reading) inputs() *Inputs {
	in := &Inputs{Clusters: r.clusters, Remarks: outcome.Remarks{Problems: r.problems, Notes: append(r.repository.Describe(), r.notes...)}}
	for _, skip := range r.skipped {
		if name := filepath.Base(skip.Path); name != ConfigFile && name != BaselineFile {
			in.Skipped = append(in.Skipped, outcome.Skip(skip))
		}
	}
	return in
}

// requireWork reports a run that would pass because it has nothing to judge. It names the paths, if there are any.
func (r *reading) requireWork(clusters []*Cluster, paths []string) {
	if !slices.ContainsFunc(clusters, func(c *Cluster) bool { return slices.ContainsFunc(c.Policies, policydoc.IsPolicy) }) {
		r.problems.Errorf(diag.Pos{}, diag.CodeInput, "no policy found")
	}
	switch {
	case countObjects(clusters) > 0:
	case len(paths) > 0:
		r.problems.Errorf(diag.Pos{}, diag.CodeInput, "no object found in %s", strings.Join(paths, ", "))
	default:
		r.problems.Errorf(diag.Pos{}, diag.CodeInput, "no object found; name the manifests with -r")
	}
}
