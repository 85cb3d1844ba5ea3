package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/outcome/baseline"
)

// This file holds the flags that say what a command reads.

// runtimeFlags say how any cluster runs.
type runtimeFlags struct {
	runtime *input.Runtime
	now     string
}

func (f *runtimeFlags) register(flags *pflag.FlagSet, runtime *input.Runtime) {
	f.runtime = runtime
	flags.StringVar(&f.now, "now", "", "fix the clock at an RFC 3339 `TIME`, so that the output is the same byte for byte")
	flags.IntVar(&runtime.Workers, "workers", 0, "use `N` goroutines (default: one for each core)")
	flags.StringSliceVar(&runtime.Images.Layouts, "images", nil, "read images and signatures from the OCI layout at `PATH`, or at NAME=PATH if it names no image")
	flags.BoolVar(&runtime.Images.Registry, "registry", false, "fetch the images that no layout holds from their registries, with your Docker credentials")
	flags.StringVar(&runtime.Images.TrustedRoot, "trusted-root", "", "verify keyless signatures and log entries against the Sigstore trusted root in `FILE`")
}

func (f *runtimeFlags) prepare(cmd *cobra.Command) (err error) {
	f.runtime.Stdin, f.runtime.Now = cmd.InOrStdin(), time.Now().UTC().Truncate(time.Second)
	if f.now == "" {
		return nil
	}
	if f.runtime.Now, err = time.Parse(time.RFC3339, f.now); err != nil {
		return fmt.Errorf("--now %q is not a time such as 2026-01-31T12:00:00Z", f.now)
	}
	return nil
}

func registerRendering(flags *pflag.FlagSet, sources *input.Sources) {
	flags.StringArrayVar(&sources.Exclude, "exclude", nil, "leave out the files and folders that match `GLOB` (repeats)")
	flags.StringSliceVar(&sources.HelmValues, "helm-values", nil, "render every chart with the values in `FILE` (repeats)")
	flags.StringArrayVar(&sources.HelmSet, "helm-set", nil, "render every chart with `KEY=VALUE`, as helm's --set does (repeats)")
}

// inputFlags say what clusters are built from. Every command that judges manifests has them.
type inputFlags struct {
	runtimeFlags
	opts *input.Options
}

func (f *inputFlags) register(flags *pflag.FlagSet, opts *input.Options) {
	f.opts = opts
	f.runtimeFlags.register(flags, &opts.Runtime)
	registerRendering(flags, &opts.Sources)
	flags.StringSliceVarP(&opts.Policies, "policy", "p", nil, "read policies from a file, a folder or - (`PATH`; repeats)")
	flags.StringSliceVarP(&opts.Resources, "resource", "r", nil, "read manifests from a file, a folder or - (`PATH`; repeats)")
	flags.StringSliceVarP(&opts.Exceptions, "exception", "e", nil, "read PolicyExceptions from `PATH`")
	flags.StringSliceVar(&opts.State, "state", nil, "read objects that exist already from `PATH`; they are not admitted")
	flags.StringSliceVar(&opts.Params, "parameter-resource", nil, "read the params of admission policies from `PATH`")
	flags.StringSliceVar(&opts.Targets, "target-resource", nil, "read the targets of mutate-existing rules from `PATH`")
	flags.StringSliceVarP(&opts.Set, "set", "s", nil, "give a variable a value (`NAME=VALUE`)")
	flags.StringVarP(&opts.ValuesFile, "values-file", "f", "", "read variables and namespace labels from `FILE`")
	flags.StringVarP(&opts.UserFile, "userinfo", "u", "", "read the requesting user from `FILE` (default: kpol, with no roles)")
	flags.StringVar(&opts.ContextFile, "context-file", "", "read further objects, image data and mocks from `FILE`")
	flags.StringVar(&opts.KyvernoConfig, "kyverno-config", "", "read resource filters from Kyverno's ConfigMap in `FILE`")
	flags.StringVarP(&opts.Namespace, "namespace", "n", "default", "the `NAME` of the namespace for objects without one")
	flags.BoolVar(&opts.NoDefaults, "no-defaults", false, "judge objects as written, without the API server's defaults")
}

// prepare adds the positional paths: policies if no flag gives any, and else resources.
func (f *inputFlags) prepare(cmd *cobra.Command, paths []string) error {
	if len(f.opts.Policies) == 0 {
		f.opts.Policies = paths
	} else {
		f.opts.Resources = append(f.opts.Resources, paths...)
	}
	if len(f.opts.Policies) == 0 {
		return errors.New("no policies given; name them with -p")
	}
	return f.runtimeFlags.prepare(cmd)
}

func registerBaseline(flags *pflag.FlagSet, opts *baseline.Options) {
	flags.StringVar(&opts.File, "baseline", "", "count the violations that `FILE` lists as skip")
	flags.BoolVar(&opts.Write, "write-baseline", false, "write today's violations to the --baseline file (default "+input.BaselineFile+")")
}

func prepareBaseline(opts *baseline.Options) {
	if opts.Write {
		opts.File = cmp.Or(opts.File, input.BaselineFile)
	}
}
