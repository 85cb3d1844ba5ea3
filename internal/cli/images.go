package cli

import (
	"github.com/spf13/pflag"

	"github.com/kpol-dev/kpol/internal/images"
)

// imageFlags say where images and their signatures come from.
type imageFlags images.Options

func (f *imageFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Layouts, "images", nil, "read images and signatures from the OCI layout at `PATH`, or at NAME=PATH if it names no image")
	flags.BoolVar(&f.Registry, "registry", false, "fetch the images that no layout holds from their registries, with your Docker credentials")
	flags.StringVar(&f.TrustedRoot, "trusted-root", "", "verify keyless signatures and log entries against the Sigstore trusted root in `FILE`")
}

func (f *imageFlags) open() (*images.Store, error) { return images.Open(images.Options(*f)) }
