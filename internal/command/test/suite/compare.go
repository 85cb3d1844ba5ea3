package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/cluster/background"
	"github.com/kpol-dev/kpol/internal/command/test/testrun"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/diff"
	"github.com/kpol-dev/kpol/internal/value"
)

// compareObjects holds what a rule patched or generated against the row's files.
func (r *runner) compareObjects(w *row, f finding) testrun.Check {
	if w.Patched != "" && f.after != nil {
		return r.compareWithFile(w, "patched", f.after, w.Patched)
	}
	files := append(slices.Clone(w.GeneratedAny), w.Generated)
	files = slices.DeleteFunc(files, func(file string) bool { return file == "" })
	if len(files) == 0 || f.result.Rule.Phase != rule.Generate || f.result.Status != rule.Pass {
		return testrun.Check{}
	}
	effects := f.result.Details().Effects
	if len(effects) == 0 {
		return missing(w, "nothing was generated")
	}
	var check testrun.Check
	for _, effect := range effects {
		best := r.compareWithAny(w, r.cluster.Place(effect.Object), files)
		if best.Failure != "" {
			return best
		}
		if best.Warning != "" {
			check = best
		}
	}
	return check
}

// compareWithAny prefers a file that agrees, and then one that holds the object at all.
func (r *runner) compareWithAny(w *row, got *kube.Object, files []string) (best testrun.Check) {
	for i, file := range files {
		check := r.compareWithFile(w, "generated", got, file)
		if check.Failure == "" && check.Warning == "" {
			return check
		}
		if i == 0 || check.Detail != "" {
			best = check
		}
	}
	return best
}

func (r *runner) compareWithFile(w *row, verb string, got *kube.Object, file string) testrun.Check {
	for _, want := range r.load(file) {
		if want = r.cluster.Place(want); want.Key != got.Key || want.Version != got.Version {
			continue
		}
		want, got = normalized(want, want), normalized(got, want)
		if value.Equal(want.Tree(), got.Tree()) {
			return testrun.Check{}
		}
		return testrun.Check{
			Failure: fmt.Sprintf("the %s %s differs from %s", verb, got, file),
			Detail:  diff.Objects("want", "got", want, got),
		}
	}
	return missing(w, fmt.Sprintf("%s does not hold the %s %s", file, verb, got))
}

func missing(w *row, why string) testrun.Check {
	if w.FailOnMissing {
		return testrun.Check{Failure: why}
	}
	return testrun.Check{Warning: why + ", so nothing was compared"}
}

// normalized removes what the comparison ignores: empty values, and the labels that track generated objects.
func normalized(o, want *kube.Object) *kube.Object {
	tree := o.Tree()
	for name := range o.Labels() {
		if strings.HasPrefix(name, background.LabelPrefix) || name == background.ManagedByLabel && want.Labels().Get(name) == "kyverno" {
			tree = value.Without(tree, "metadata", "labels", name)
		}
	}
	return o.WithTree(value.MapAt(tidy(tree)))
}

func tidy(tree any) any {
	switch node := tree.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, child := range node {
			if child = tidy(child); child != nil {
				kept[key] = child
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		var kept []any
		for _, child := range node {
			if child = tidy(child); child != nil {
				kept = append(kept, child)
			}
		}
		if len(kept) > 0 {
			return kept
		}
	default:
		return tree
	}
	return nil
}
