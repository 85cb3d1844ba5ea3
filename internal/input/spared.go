package input

import (
	"cmp"
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/loader/render"
)

// This file builds the kustomizations that a run for a commit has spared so far.

func (r *reading) spared() int { return len(r.repository.Resources.Spared) }

func (r *reading) build(needed func(render.Spared) bool) bool {
	return r.repository.BuildSpared(r.repository.Resources, needed)
}

func (r *reading) buildAll() bool { return r.build(func(render.Spared) bool { return true }) }

// buildFor builds the roots that may hold an object which fits a query.
func (r *reading) buildFor(queries map[cluster.Query]bool) bool {
	implied := cmp.Or(r.base.Client.Namespace, "default")
	return r.build(func(s render.Spared) bool {
		for q := range queries {
			if (q.Kind == "" || slices.Contains(s.Kinds, q.Kind)) && (q.Mark == "" || s.Mentions(q.Mark)) &&
				(q.Namespace == "" || q.Namespace == implied && !s.SetsNamespace || s.Mentions(q.Namespace)) {
				return true
			}
		}
		return false
	})
}

// shapesCluster reports whether a root may hold what a cluster is set up with, and never looks up.
func shapesCluster(s render.Spared) bool {
	return slices.ContainsFunc(s.Kinds, func(kind string) bool { return kind == "CustomResourceDefinition" || loader.IsPolicyKind(kind) })
}
