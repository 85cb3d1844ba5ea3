// Package images lists the images that policies ask about, and saves them for offline runs.
package images

import (
	"fmt"
	"io"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/input/images"
)

// Options describe a run.
type Options struct {
	Input input.Options
	// Save is the OCI layout to which the images are added, or "".
	Save string
}

// Result is the images that rules asked about.
type Result struct {
	Needs    []images.Need
	Problems diag.List
}

// Run applies the manifests, and notes each image that a rule asks about.
func Run(opts Options) (*Result, error) {
	in, err := input.Load(opts.Input)
	if err != nil {
		return nil, err
	}
	result := &Result{Problems: in.Problems}
	recorder := images.Record(in.Clusters[0].Options.Outside.Images) // which all clusters share
	for _, described := range in.Clusters {
		described.Options.Outside.Images = recorder
		c := described.Start(&result.Problems)
		c.Apply(described.Manifests)
		for _, review := range c.Record().Reviews {
			found, _ := vars.PodImages(review.Object) // a malformed name is no image to list
			var references []string
			for _, image := range found {
				references = append(references, image.String())
			}
			recorder.Extend(references)
		}
	}
	if result.Needs = recorder.Needs(); opts.Save == "" {
		return result, nil
	}
	failures, err := in.Images.Save(opts.Save, result.Needs)
	for i, failure := range failures {
		if failure != nil {
			result.Problems.Errorf(diag.Pos{}, diag.CodeInput, "%s is not saved: %v", result.Needs[i].Reference, failure)
		}
	}
	return result, err
}

// Write lists the images, a line each.
func (r *Result) Write(w io.Writer) error {
	for _, need := range r.Needs {
		if _, err := fmt.Fprintln(w, need.Reference); err != nil {
			return err
		}
	}
	return nil
}
