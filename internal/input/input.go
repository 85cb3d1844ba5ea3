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

const codeNoPolicy diag.Code = "no-policy"

// Inputs is what the paths hold.
type Inputs struct {
	Clusters []*Cluster // by name
	// Remarks holds the problems with the input, what was rendered and what was left out.
	outcome.Remarks
	// Partial says that only what a commit affects is judged.
	Partial bool
	// Unjudged holds the other manifests then, once the inputs have been played.
	Unjudged []*kube.Object
	Images   *images.Store

	narrowing *narrowing // nil unless Partial
}

// Load reads and renders everything. A run without a policy or without an object is a problem.
func Load(opts Options) (*Inputs, error) {
	base, store, err := opts.Open()
	if err != nil {
		return nil, err
	}
	r, err := read(opts, revision{files: opts.newLoader(nil), spares: opts.Commit != nil && opts.Commit.Spares}, base, len(opts.Policies) == 0)
	if err != nil {
		return nil, err
	}
	if err := checkChosen(opts.Clusters, r.names); err != nil {
		return nil, err
	}
	r.requireWork(r.clusters, opts.Resources, opts.NeedsNoManifests || r.spared() > 0)
	inputs := r.inputs
	if r.impact != nil {
		inputs = r.narrow().inputs
	}
	in := inputs()
	in.Images = store
	if opts.Loaded != nil {
		opts.Loaded(countObjects(in.Clusters))
	}
	return in, nil
}

// Play returns the records that a function makes of the clusters. For a commit it is called several
// times, on other inputs too, and the records are cut down to what the commit affects.
func (in *Inputs) Play(run func(*Inputs) []*outcome.Record) []*outcome.Record {
	if in.narrowing == nil {
		return run(in)
	}
	return in.narrowing.play(in, run)
}

func countObjects(clusters []*Cluster) (n int) {
	for _, c := range clusters {
		n += len(c.Manifests) + len(c.Payloads)
	}
	return n
}

// reading is Inputs with all that was read to make them, which a run must not hold on to.
type reading struct {
	files             *loader.Loader
	repository        *Repository
	clusters          []*Cluster
	state             []*kube.Object
	base              cluster.Options
	assumed, payloads []*kube.Object
	names             []string // of all clusters, chosen or not
	// ownPolicies says that each cluster has the policies that it deploys.
	ownPolicies bool
	problems    diag.List
	skipped     []loader.Skip
	unnamed     []*kube.Object
	notes       []string

	// impact is nil unless only a part is judged, for a commit.
	impact *impact
}

func read(opts Options, files revision, base cluster.Options, ownPolicies bool) (*reading, error) {
	r := &reading{files: files.files, ownPolicies: ownPolicies}
	existing := r.files.Load(opts.objects())
	r.state = slices.Concat(files.state, existing.Objects)
	repository, err := files.render(opts.Runtime, opts.Sources, r.state)
	if err != nil {
		return nil, err
	}
	r.repository, r.names = repository, choose(repository.Resources, opts.Clusters)
	if opts.Commit != nil {
		r.weigh(opts)
	}
	r.problems.Join(repository.Fetch.Problems)
	r.take(repository.Policies.All())
	r.take(repository.Resources.All())
	r.take(existing)
	r.warnOfEmpty(opts.objects())

	base.Client.Namespace, base.Admission.NoDefaults = opts.Namespace, opts.NoDefaults
	if err := opts.ApplyTo(&base, opts.KubeVersion); err != nil {
		return nil, err
	}
	r.readKyvernoConfig(opts.KyvernoConfig, &base)
	if r.assumed, err = opts.configure(&base, &r.problems); err != nil {
		return nil, err
	}
	for _, file := range opts.Payloads {
		r.payloads = append(r.payloads, fixture.ReadPayloads(file, &r.problems)...)
	}
	r.base = base
	r.clusters = r.formClusters()
	r.refuseUnnamed()
	return r, nil
}

// formClusters makes them of what is built.
func (r *reading) formClusters() []*Cluster {
	clusters := divide(r.repository, r.ownPolicies)
	for _, c := range clusters {
		c.furnish(r.base, r.state, r.assumed)
	}
	clusters[0].Payloads = r.payloads
	return clusters
}

func (r *reading) take(loaded *loader.Result) []*kube.Object {
	r.problems.Join(loaded.Diagnostics)
	r.skipped = append(r.skipped, loaded.Skipped...)
	r.unnamed = append(r.unnamed, loaded.Unnamed...)
	return loaded.Objects
}

// warnOfEmpty is for several paths that are not rendered.
func (r *reading) warnOfEmpty(paths []string) {
	if len(paths) < 2 {
		return
	}
	for _, path := range paths {
		if read := r.files.Load([]string{path}); len(read.Objects)+len(read.Diagnostics) == 0 {
			r.problems = append(r.problems, loader.Empty(path))
		}
	}
}

// refuseUnnamed reports what was taken for a tool's configuration, though a CRD defines its group.
func (r *reading) refuseUnnamed() {
	for _, o := range r.unnamed {
		definesGroup := func(crd *kube.Object) bool {
			_, group, _ := strings.Cut(crd.Name, ".")
			return group == o.Group
		}
		if slices.ContainsFunc(r.clusters, func(c *Cluster) bool { return slices.ContainsFunc(c.Options.Store.CRDs, definesGroup) }) {
			r.problems = append(r.problems, loader.NoName(o))
		}
	}
}

func (r *reading) inputs() *Inputs {
	in := &Inputs{Clusters: r.clusters, Remarks: outcome.Remarks{Problems: slices.Clone(r.problems), Notes: slices.Concat(r.repository.Describe(), describeClusters(r.clusters), r.notes)}}
	for _, skip := range r.skipped {
		if name := filepath.Base(skip.Path); name != ConfigFile && name != BaselineFile {
			in.Skipped = append(in.Skipped, outcome.Skip(skip))
		}
	}
	return in
}

// requireWork reports a run that would pass because it has nothing to judge. It names the paths, if there are any.
func (r *reading) requireWork(clusters []*Cluster, paths []string, needsNoManifests bool) {
	if !slices.ContainsFunc(clusters, func(c *Cluster) bool { return slices.ContainsFunc(c.Policies, policydoc.IsPolicy) }) {
		r.problems.Errorf(diag.Pos{}, diag.CodeInput, "no policy found%s", r.hint())
	} else {
		r.warnOfUnguarded()
	}
	switch {
	case countObjects(clusters) > 0 || needsNoManifests:
	case len(paths) > 0:
		r.problems.Errorf(diag.Pos{}, diag.CodeInput, "no object found in %s", strings.Join(paths, ", "))
	default:
		r.problems.Errorf(diag.Pos{}, diag.CodeInput, "no object found; name the manifests with -r")
	}
}

func (r *reading) hint() string {
	if r.ownPolicies {
		return " among the manifests; name the policies with -p"
	}
	return ""
}

// warnOfUnguarded names the clusters in which nothing can fail.
func (r *reading) warnOfUnguarded() {
	for _, c := range r.clusters {
		switch objects := diag.Count(len(c.Manifests), "object", "objects"); {
		case !r.ownPolicies || slices.ContainsFunc(c.Policies, policydoc.IsPolicy):
		case c.Name == "":
			r.problems.Warnf(diag.Pos{}, codeNoPolicy, "no policy judges the %s outside the clusters; name policies for all with -p", objects)
		default:
			r.problems.Warnf(diag.Pos{}, codeNoPolicy, "the cluster %s deploys no policy, so nothing judges its %s", c.Name, objects)
		}
	}
}
