package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/input/images"
	"github.com/kpol-dev/kpol/internal/report"
)

// imageFlags say where images and their signatures come from.
type imageFlags struct {
	images.Options
	store *images.Store // once opened
}

func (f *imageFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Layouts, "images", nil, "read images and signatures from the OCI layout at `PATH`, or at NAME=PATH if it names no image")
	flags.BoolVar(&f.Registry, "registry", false, "fetch the images that no layout holds from their registries, with your Docker credentials")
	flags.StringVar(&f.TrustedRoot, "trusted-root", "", "verify keyless signatures and log entries against the Sigstore trusted root in `FILE`")
}

// open gives the same store each time, so that a command fetches nothing twice.
func (f *imageFlags) open() (_ *images.Store, err error) {
	if f.store == nil {
		f.store, err = images.Open(f.Options)
	}
	return f.store, err
}

type imagesCommand struct {
	input inputFlags
	save  string
}

func newImages() *cobra.Command {
	var c imagesCommand
	cmd := &cobra.Command{
		Use:   "images -p POLICIES -r MANIFESTS [PATH...]",
		Short: "List the images that policies ask about, and save them for offline runs",
		Long: `Images applies the manifests as apply does, and lists each image whose data, digest
or signatures a rule asks for. With --save it stores them, with their signatures and
attestations but without their layers, in an OCI layout that --images reads.`,
		Example: `  kpol images -p policies/ -r manifests/
  kpol images -p policies/ -r manifests/ --registry --save images/
  kpol apply -p policies/ -r manifests/ --images images/`,
		RunE: c.run,
	}
	c.input.register(cmd)
	cmd.Flags().StringVar(&c.save, "save", "", "add the images to the OCI layout in `DIR`")
	return cmd
}

func (c *imagesCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.input.takeArgs(args); err != nil {
		return err
	}
	in, err := c.input.loadWork(cmd)
	if err != nil {
		return err
	}
	needs := in.neededImages()
	for _, need := range needs {
		fmt.Fprintln(cmd.OutOrStdout(), need.Reference)
	}
	if c.save != "" {
		failures, err := c.input.images.store.Save(c.save, needs)
		if err != nil {
			return err
		}
		for i, failure := range failures {
			if failure != nil {
				in.problems.Errorf(diag.Pos{}, diag.CodeInput, "%s is not saved: %v", needs[i].Reference, failure)
			}
		}
	}
	if err := report.Diagnostics(cmd.ErrOrStderr(), in.problems, report.Options{Color: colorFor(cmd.ErrOrStderr())}); err != nil {
		return err
	}
	if in.problems.HasErrors() {
		return exitCode(exitTrouble)
	}
	return nil
}

// neededImages applies the manifests, and returns the images that the rules asked about.
func (in *inputs) neededImages() []images.Need {
	recorder := images.Record(in.options.Outside.Images)
	in.options.Outside.Images = recorder
	cluster := in.start()
	cluster.Apply(in.manifests)
	for _, review := range cluster.Record().Reviews {
		found, _ := vars.PodImages(review.Object) // a malformed name is no image to list
		var references []string
		for _, image := range found {
			references = append(references, image.String())
		}
		recorder.Extend(references)
	}
	return recorder.Needs()
}
