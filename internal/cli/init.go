package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kpol-dev/kpol/internal/cli/config"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render"
	"github.com/kpol-dev/kpol/internal/report"
	"github.com/kpol-dev/kpol/internal/value"
)

type initCommand struct {
	policies []string
	force    bool
}

func newInit() *cobra.Command {
	var c initCommand
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a " + config.Name + " for the repository in the current folder",
		Long: `Init looks for policies and for what the repository deploys, and writes them to ` + config.Name + `.
After that, "kpol apply" needs no flags, and CI and the hook share one configuration.`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	cmd.Flags().StringSliceVarP(&c.policies, "policies", "p", nil, "take the policies in `PATH` instead of looking for them")
	cmd.Flags().BoolVar(&c.force, "force", false, "replace the file if it exists")
	return cmd
}

func (c *initCommand) run(cmd *cobra.Command, _ []string) error {
	if _, err := os.Stat(config.Name); err == nil && !c.force {
		return errors.New(config.Name + " exists; --force replaces it")
	}
	renderer := render.New(loader.New(loader.Options{}), render.Options{Namespace: "default"})
	found := repository{renderer: renderer, policySide: &render.Result{}, resourceSide: renderer.Load([]string{"."})}
	if len(c.policies) == 0 {
		c.policies = policyPaths(found.resourceSide.Units)
	}
	if len(c.policies) == 0 {
		return errors.New("found no policy in this folder; say where they are with -p")
	}
	var broken []string
	for _, unit := range found.resourceSide.Units {
		if unit.Diagnostics.HasErrors() {
			broken = append(broken, unit.Path)
		}
	}
	if err := writeFile(config.Name, func(w io.Writer) error {
		_, err := io.WriteString(w, initialConfig(c.policies, slices.Compact(slices.Sorted(slices.Values(broken)))))
		return err
	}); err != nil {
		return err
	}
	lines := append(found.describe(), fmt.Sprintf("wrote %s, with the policies in %s", config.Name, diag.Abridge(c.policies)),
		`next: "kpol apply"; to accept today's violations, add --write-baseline and enable the baseline in the file`)
	_, err := fmt.Fprintln(cmd.OutOrStdout(), report.PrintableLines(strings.Join(lines, "\n")))
	return err
}

// policyPaths returns the outermost roots and folders that hold policies.
func policyPaths(units []*render.Unit) []string {
	paths := map[string]bool{}
	for _, unit := range units {
		for _, o := range kube.Filter(unit.Objects, policydoc.IsPolicy) {
			path := unit.Path
			if unit.Kind == render.File {
				path = filepath.Dir(path)
			}
			// What else lies in a path of policies is only looked up, so a mixed one is named by its files.
			mixed := unit.Kind != render.Chart && path == "." || unit.Kind == render.Flux && len(kube.Filter(unit.Objects, policydoc.Is))*2 < len(unit.Objects)
			if mixed {
				path = o.Source.File
			}
			paths[filepath.ToSlash(path)] = true
		}
	}
	all := value.Keys(paths)
	return slices.DeleteFunc(slices.Clone(all), func(path string) bool {
		return slices.ContainsFunc(all, func(outer string) bool { return strings.HasPrefix(path, outer+"/") })
	})
}

func initialConfig(policies, broken []string) string {
	var text strings.Builder
	list := func(prefix string, paths []string) {
		for _, path := range paths {
			fmt.Fprintf(&text, "%s- %q\n", prefix, filepath.ToSlash(path))
		}
	}
	fmt.Fprintf(&text, "# Each key is a long flag of kpol. Paths are relative to this file.\nversion: %d\npolicy:\n", config.Version)
	list("  ", policies)
	text.WriteString("resource:\n  - .\n")
	if _, err := os.Stat(defaultBaseline); err != nil {
		text.WriteString("# ")
	}
	text.WriteString("baseline: " + defaultBaseline + "\n")
	if len(broken) > 0 {
		text.WriteString("# These have errors, which `kpol apply` shows. Mend them, or leave them out:\n# exclude:\n")
		list("#   ", broken)
	}
	return text.String()
}
