package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/command/test/suite"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/report"
	"github.com/kpol-dev/kpol/internal/value"
)

// defaultSuiteDir is hidden, so that walks do not take a suite's expected objects for manifests.
const defaultSuiteDir = ".kyverno-test"

// draft is kpol test --init.
func (c *testCommand) draft(cmd *cobra.Command, args []string, base cluster.Options) error {
	if len(c.policies) == 0 || len(c.resources) == 0 || len(args) > 1 {
		return errors.New("--init needs -p and -r, and takes at most one folder")
	}
	dir := append(args, defaultSuiteDir)[0]
	policies, resources := loader.Load(c.policies, loader.Options{}), loader.Load(c.resources, loader.Options{})
	isException := func(o *kube.Object) bool { return o.Kind == "PolicyException" }
	var inputs suite.Files
	var errs [3]error
	inputs.Policies, errs[0] = filesOf(dir, kube.Filter(policies.Objects, func(o *kube.Object) bool { return policydoc.Is(o) && !isException(o) }))
	inputs.Exceptions, errs[1] = filesOf(dir, kube.Filter(policies.Objects, isException))
	inputs.Resources, errs[2] = filesOf(dir, kube.Filter(resources.Objects, func(o *kube.Object) bool { return !policydoc.Is(o) }))
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	files, problems := suite.Draft(dir, inputs, base)
	problems = slices.Concat(policies.Diagnostics, resources.Diagnostics, problems)
	if err := diagnose(cmd, problems); err != nil {
		return err
	}
	for name := range files {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists already; name another folder", filepath.Join(dir, name))
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for _, name := range value.Keys(files) {
		if err := os.WriteFile(filepath.Join(dir, name), files[name], 0o666); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "wrote", report.Printable(filepath.Join(dir, name)))
	}
	return nil
}

// filesOf returns the files that hold the objects, relative to dir.
func filesOf(dir string, objects []*kube.Object) (files []string, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	for _, o := range objects {
		file, err := filepath.Abs(o.Source.File)
		if err == nil {
			file, err = filepath.Rel(dir, file)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, filepath.ToSlash(file))
	}
	return slices.Compact(files), nil
}
