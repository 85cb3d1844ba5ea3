package lint

import (
	"reflect"
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// takes reports whether a rule's match lets an operation through.
func takes(r written, operation rule.Operation) bool {
	lets := func(f match.FilterSpec) bool {
		return len(f.Resources.Operations) == 0 || slices.Contains(f.Resources.Operations, operation)
	}
	if len(r.Match.All) > 0 {
		return every(r.Match.All, lets)
	}
	return slices.ContainsFunc(r.Match.Filters(), lets)
}

func every[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}

// overlap reports whether two lists of patterns may share a value. An empty list stands for all.
func overlap(a, b []string) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(x string) bool {
		return slices.ContainsFunc(b, func(y string) bool {
			return value.Wildcard(x, y) || value.Wildcard(y, x) || value.HasWildcard(x) && value.HasWildcard(y)
		})
	})
}

// checkReach warns of a rule, or a filter of it, that no request can meet.
func (l *linter) checkReach(r written) {
	at, filters := r.At, r.Match.Filters()
	for i, f := range r.Match.All {
		for _, earlier := range r.Match.All[:i] {
			if clause := contradiction(earlier.Resources, f.Resources); clause != "" {
				l.warn(f.At.Field("resources", clause), codeNeverMatches, "no object has both these %s and those of an earlier filter under all", clause).
					fix("put the filters under any")
			}
		}
	}
	for _, f := range filters {
		if len(f.Resources.Namespaces) > 0 && len(f.Resources.Kinds) > 0 && every(f.Resources.Kinds, l.isOutsideNamespaces) &&
			!value.AnyWildcard(f.Resources.Namespaces, "") {
			l.warn(f.At.Field("resources", "namespaces"), codeNeverMatches, "the kinds of this filter are cluster-scoped, so it matches nothing").
				fix("remove namespaces")
		}
	}
	excluded := func(f match.FilterSpec) bool {
		return slices.ContainsFunc(r.Exclude.Filters(), func(e match.FilterSpec) bool { return covers(e, f) })
	}
	if len(r.Exclude.All) < 2 && every(filters, excluded) {
		l.warn(at.Field("exclude"), codeNeverMatches, "exclude takes away all that rule %q matches", r.Name).
			fix("narrow it; filters under any are alternatives, so put what belongs together in one filter")
	}
	needsObject := r.Validate != nil && (r.Validate.Pattern != nil || r.Validate.AnyPattern != nil) || r.Phase() == rule.Mutate
	if needsObject && !takes(r, rule.Create) && !takes(r, rule.Update) && !takes(r, rule.Connect) {
		l.warn(at.Field("match"), codeNeverMatches, "rule %q matches no operation that has an object to test or patch", r.Name).
			fix("add CREATE or UPDATE, or judge a DELETE with validate.deny")
	}
}

// contradiction names a clause in which two filters cannot both hold, or is empty.
func contradiction(a, b match.ResourcesSpec) string {
	bare := func(kinds []string) (names []string) {
		for _, kind := range kinds {
			names = append(names, match.ParseKind(kind).Kind)
		}
		return names
	}
	switch {
	case !overlap(bare(a.Kinds), bare(b.Kinds)):
		return "kinds"
	case !overlap(a.Names, b.Names):
		return "names"
	case !overlap(a.Namespaces, b.Namespaces):
		return "namespaces"
	}
	return ""
}

func (l *linter) isOutsideNamespaces(text string) bool {
	want := match.ParseKind(text)
	named := l.named(want)
	return len(named) > 0 && !value.HasWildcard(want.Kind) &&
		every(named, func(kind kube.Kind) bool { return !kind.Namespaced && kind.Kind != "Namespace" })
}

// covers reports whether outer surely takes all that inner does: each clause that it has is inner's too, or wider.
func covers(outer, inner match.FilterSpec) bool {
	within := func(wide, narrow []string) bool {
		return len(wide) == 0 || slices.Contains(wide, "*") ||
			len(narrow) > 0 && every(narrow, func(text string) bool { return value.AnyWildcard(wide, text) })
	}
	o, i := outer.Resources, inner.Resources
	return !outer.Empty() && !outer.NamesUsers() && within(o.Kinds, i.Kinds) && within(o.Names, i.Names) && within(o.Namespaces, i.Namespaces) &&
		(o.Name == "" || o.Name == i.Name) &&
		(len(o.Operations) == 0 || slices.Equal(o.Operations, i.Operations)) &&
		(len(o.Annotations) == 0 || reflect.DeepEqual(o.Annotations, i.Annotations)) &&
		(o.Selector == nil || reflect.DeepEqual(o.Selector, i.Selector)) &&
		(o.NamespaceSelector == nil || reflect.DeepEqual(o.NamespaceSelector, i.NamespaceSelector))
}
