package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/input/fixture"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// runFlags say how any cluster runs.
type runFlags struct {
	now     string
	workers int
	images  imageFlags
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.now, "now", "", "fix the clock at an RFC 3339 `TIME`, so that the output is the same byte for byte")
	flags.IntVar(&f.workers, "workers", 0, "use `N` goroutines (default: one for each core)")
	f.images.register(flags)
}

func (f *runFlags) options() (cluster.Options, error) {
	opts := cluster.Options{Now: time.Now().UTC().Truncate(time.Second), Workers: f.workers}
	var err error
	if opts.Outside.Images, err = f.images.open(); err != nil || f.now == "" {
		return opts, err
	}
	if opts.Now, err = time.Parse(time.RFC3339, f.now); err != nil {
		return opts, fmt.Errorf("--now %q is not a time such as 2026-01-31T12:00:00Z", f.now)
	}
	return opts, nil
}

// inputFlags say what a cluster is built from. Every command that judges manifests has them.
type inputFlags struct {
	runFlags
	renderFlags
	policies, resources, exceptions []string
	state, params, targets          []string
	set                             []string
	valuesFile, userFile            string
	contextFile, configFile         string
	namespace                       string
	noDefaults                      bool
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.runFlags.register(flags)
	f.renderFlags.register(flags)
	flags.StringSliceVarP(&f.policies, "policy", "p", nil, "read policies from a file, a folder or - (`PATH`; repeats)")
	flags.StringSliceVarP(&f.resources, "resource", "r", nil, "read manifests from a file, a folder or - (`PATH`; repeats)")
	flags.StringSliceVarP(&f.exceptions, "exception", "e", nil, "read PolicyExceptions from `PATH`")
	flags.StringSliceVar(&f.state, "state", nil, "read objects that exist already from `PATH`; they are not admitted")
	flags.StringSliceVar(&f.params, "parameter-resource", nil, "read the params of admission policies from `PATH`")
	flags.StringSliceVar(&f.targets, "target-resource", nil, "read the targets of mutate-existing rules from `PATH`")
	flags.StringSliceVarP(&f.set, "set", "s", nil, "give a variable a value (`NAME=VALUE`)")
	flags.StringVarP(&f.valuesFile, "values-file", "f", "", "read variables and namespace labels from `FILE`")
	flags.StringVarP(&f.userFile, "userinfo", "u", "", "read the requesting user from `FILE` (default: kpol, with no roles)")
	flags.StringVar(&f.contextFile, "context-file", "", "read further objects, image data and mocks from `FILE`")
	flags.StringVar(&f.configFile, "kyverno-config", "", "read resource filters from Kyverno's ConfigMap in `FILE`")
	flags.StringVarP(&f.namespace, "namespace", "n", "default", "the `NAME` of the namespace for objects without one")
	flags.BoolVar(&f.noDefaults, "no-defaults", false, "judge objects as written, without the API server's defaults")
}

// takeArgs adds positional paths: policies if no flag gives any, and else resources.
func (f *inputFlags) takeArgs(args []string) error {
	if len(f.policies) == 0 {
		f.policies = args
	} else {
		f.resources = append(f.resources, args...)
	}
	if len(f.policies) == 0 {
		return errors.New("no policies given; name them with -p")
	}
	return nil
}

// inputs is what the flags' paths hold.
type inputs struct {
	policies  []*kube.Object // with their exceptions and bindings
	manifests []*kube.Object
	existing  []*kube.Object // stored without admission
	options   cluster.Options
	skipped   []loader.Skip
	problems  diag.List
	repository
	notes []string // for the summary
}

func (f *inputFlags) loaderOptions(cmd *cobra.Command) loader.Options {
	return loader.Options{Stdin: cmd.InOrStdin(), Workers: f.workers}
}

// loadWork is load for a command that needs no other input, and has no use for a run without policies or manifests.
func (f *inputFlags) loadWork(cmd *cobra.Command) (*inputs, error) {
	in, err := f.load(loader.New(f.loaderOptions(cmd)))
	if err == nil {
		in.requireWork(len(in.manifests))
	}
	return in, err
}

// load reads everything. Faulty input is a problem of the result; only a faulty flag is an error.
func (f *inputFlags) load(files *loader.Loader) (*inputs, error) {
	opts, err := f.options()
	if err != nil {
		return nil, err
	}
	opts.Store.Nearness = input.Nearness
	in := &inputs{options: opts}
	take := func(loaded *loader.Result) []*kube.Object {
		in.problems.Join(loaded.Diagnostics)
		in.skipped = append(in.skipped, loaded.Skipped...)
		return loaded.Objects
	}
	read := func(paths ...string) []*kube.Object { return take(files.Load(paths)) }
	if in.repository, err = f.render(files, opts.Now); err != nil {
		return nil, err
	}
	in.sort(take(in.policySide.All()), take(in.resourceSide.All()))
	in.existing = append(in.existing, read(slices.Concat(f.state, f.params, f.targets)...)...)
	in.policies = append(in.policies, kube.Filter(in.existing, policydoc.IsCompanion)...)
	if f.configFile != "" {
		in.configure(f.configFile, read(f.configFile))
	}
	if err := f.readFixtures(in); err != nil {
		return nil, err
	}
	in.options.Client.Namespace, in.options.Admission.NoDefaults = f.namespace, f.noDefaults
	in.options.Store.CRDs = kube.Filter(slices.Concat(in.existing, in.manifests), func(o *kube.Object) bool { return o.IsCRD() })
	return in, nil
}

// sort gives each document its part. One folder may serve both sides.
func (in *inputs) sort(policySide, resourceSide []*kube.Object) {
	in.policies = append(kube.Filter(policySide, policydoc.Is), kube.Filter(resourceSide, policydoc.IsCompanion)...)
	// A policy goes by where it is written, since a root on the other side may render it again.
	installed := map[diag.Location]bool{}
	for _, o := range kube.Filter(policySide, policydoc.IsPolicy) {
		installed[o.Pos().Locate()] = true
	}
	in.manifests = kube.Filter(resourceSide, func(o *kube.Object) bool { return !policydoc.IsPolicy(o) || !installed[o.Pos().Locate()] })
	// Whatever else lies beside the policies, such as params, is there to be looked up.
	in.assume(kube.Filter(policySide, func(o *kube.Object) bool { return !policydoc.Is(o) }))
}

// assume adds objects to the cluster's content, unless a manifest defines them.
func (in *inputs) assume(objects []*kube.Object) {
	if len(objects) == 0 {
		return
	}
	defined := make(map[kube.Key]bool, len(in.manifests))
	for _, o := range in.manifests {
		defined[o.Key] = true
	}
	in.existing = append(in.existing, kube.Filter(objects, func(o *kube.Object) bool { return !defined[o.Key] })...)
}

func (in *inputs) configure(file string, objects []*kube.Object) {
	configMaps := kube.Filter(objects, func(o *kube.Object) bool { return o.Kind == "ConfigMap" })
	if len(configMaps) != 1 {
		in.problems.Errorf(diag.InFile(file, 0), diag.CodeInput, "--kyverno-config needs one ConfigMap, and found %d", len(configMaps))
		return
	}
	in.options.Admission.Filters = apiserver.ParseFilters(value.MapAt(configMaps[0].Tree(), "data"))
}

func (f *inputFlags) readFixtures(in *inputs) error {
	values := fixture.ReadValues(f.valuesFile, &in.problems)
	values.Set = map[string]any{}
	for _, assignment := range f.set {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok {
			return fmt.Errorf("--set %q is not NAME=VALUE", assignment)
		}
		values.Set[name] = text
	}
	values.Configure(&in.options)
	in.options.Client.Operation = values.Operation("", "")
	if known := []rule.Operation{"", rule.Create, rule.Update, rule.Delete, rule.Connect}; !slices.Contains(known, in.options.Client.Operation) {
		return fmt.Errorf("request.operation is %q, but must be CREATE, UPDATE, DELETE or CONNECT", in.options.Client.Operation)
	}

	context := fixture.ReadContext(f.contextFile, &in.problems)
	context.Configure(&in.options, &in.problems)
	in.assume(append(values.NamespaceObjects(), context.Objects(&in.problems)...))

	in.options.Client.User = requestingUser(f.userFile, &in.problems)
	return nil
}

func requestingUser(file string, problems *diag.List) *rule.User {
	return cmp.Or(fixture.ReadUser(file, problems), &rule.User{Name: "kpol", Groups: []string{"system:authenticated"}})
}

// start returns a cluster that has had the policies and the existing objects all along.
func (in *inputs) start() *cluster.Cluster {
	c := cluster.New(in.options)
	in.problems.Join(c.Install(in.policies))
	c.Seed(in.existing)
	return c
}

// handOver returns the manifests and keeps no hold on them, so that their
// written forms can be freed as a cluster takes them in.
func (in *inputs) handOver() []*kube.Object {
	manifests := in.manifests
	in.notes = append(in.describe(), in.notes...)
	in.manifests, in.repository = nil, repository{}
	return manifests
}

// requireWork reports a run that would pass because it has nothing to judge.
func (in *inputs) requireWork(objects int) {
	if !slices.ContainsFunc(in.policies, policydoc.IsPolicy) {
		in.problems.Errorf(diag.Pos{}, diag.CodeInput, "no policy found")
	}
	if objects == 0 && len(in.paths) > 0 {
		in.problems.Errorf(diag.Pos{}, diag.CodeInput, "no object found in %s", strings.Join(in.paths, ", "))
	} else if objects == 0 {
		in.problems.Errorf(diag.Pos{}, diag.CodeInput, "no object found; name the manifests with -r")
	}
}
