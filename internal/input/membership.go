package input

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/kube"
)

// This file alone decides which objects belong to one cluster.

// divide sorts what is deployed into clusters. Nothing in a repository names one yet, so all
// is in the unnamed cluster, and the two guesses below keep namesakes apart within it.
func divide(policySide, resourceSide []*kube.Object) []*Cluster {
	return []*Cluster{newCluster("", policySide, resourceSide)}
}

// pair gives two revisions the same clusters in the same order: one that a side lacks is empty there.
// The earlier ones run in today's surroundings.
func pair(before, after []*Cluster) (earlier, today []*Cluster) {
	var names []string
	for _, c := range slices.Concat(before, after) {
		names = append(names, c.Name)
	}
	named := func(clusters []*Cluster, name string) *Cluster {
		if i := slices.IndexFunc(clusters, func(c *Cluster) bool { return c.Name == name }); i >= 0 {
			return clusters[i]
		}
		return &Cluster{Name: name, Options: after[0].Options}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		was, is := named(before, name), named(after, name)
		crds := slices.Concat(was.Options.Store.CRDs, is.Options.Store.CRDs)
		was.Options, was.Existing = is.Options, slices.Concat(was.Existing, is.Existing)
		was.Options.Store.CRDs = crds
		earlier, today = append(earlier, was), append(today, is)
	}
	return earlier, today
}

// nearness rates how likely a copy of an object is to be in the same cluster as asker:
// the one rendered with it comes first, and then the one whose file lies closest.
func nearness(candidate, asker *kube.Object) (score int) {
	if candidate.Source == nil {
		return 0
	}
	x, y := strings.Split(filepath.ToSlash(candidate.Source.File), "/"), strings.Split(filepath.ToSlash(asker.Source.File), "/")
	for score < min(len(x), len(y)) && x[score] == y[score] {
		score++
	}
	if candidate.Root() == asker.Root() {
		score += len(y) + 1
	}
	return score
}

// SplitNamesakes splits policies and their companions into groups that could each be
// in one cluster: in a group, a name belongs to one folder or root.
func SplitNamesakes(docs []*kube.Object) [][]*kube.Object {
	homes := map[kube.Key][]string{}
	var groups [][]*kube.Object
	for _, doc := range docs {
		home := cmp.Or(doc.Root(), filepath.Dir(doc.Source.File))
		if !slices.Contains(homes[doc.Key], home) {
			homes[doc.Key] = append(homes[doc.Key], home)
		}
		i := slices.Index(homes[doc.Key], home)
		if i == len(groups) {
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], doc)
	}
	// A binding serves every namesake of its policy.
	for i := 1; i < len(groups); i++ {
		for _, doc := range groups[0] {
			if policydoc.IsCompanion(doc) && len(homes[doc.Key]) <= i {
				groups[i] = append(groups[i], doc)
			}
		}
	}
	return groups
}
