package lint

import (
	"slices"
	"strconv"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// schemas is a cursor on the same node of each kind that a rule matches.
// It is nil once any of them is unknown, and then nothing below is checked.
type schemas []kube.Schema

func (l *linter) schemasOf(kinds []string) schemas {
	var all []kube.Kind
	for _, text := range kinds {
		want := match.ParseKind(text)
		named := l.named(want)
		if len(named) == 0 || value.HasWildcard(want.Kind) || !isOwnPayload(want.Subresource) {
			return nil
		}
		all = append(all, named...)
	}
	return l.rootsOf(all)
}

// isOwnPayload reports whether requests to a subresource carry the parent kind.
func isOwnPayload(subresource string) bool {
	return slices.Contains([]string{"", "status", "ephemeralcontainers"}, subresource)
}

func (l *linter) rootsOf(kinds []kube.Kind) schemas {
	var roots schemas
	for _, kind := range kinds {
		root := l.catalog.Schema(kind.GroupVersionKind)
		if !root.Known() {
			return nil
		}
		roots = append(roots, root)
	}
	return roots
}

func (s schemas) item() schemas {
	var items schemas
	for _, schema := range s {
		if !schema.IsList() {
			return nil
		}
		items = append(items, schema.Item())
	}
	return items
}

// field moves to a field, and tells whether some kind may have it.
func (s schemas) field(name string) (below schemas, possible bool) {
	for _, schema := range s {
		if names := schema.FieldNames(); !schema.IsList() && (names == nil || slices.Contains(names, name)) {
			below = append(below, schema.Field(name))
		}
	}
	return below, len(below) > 0 || len(s) == 0
}

// remedy says what to do about a field that no kind has.
func (s schemas) remedy(name string) string {
	var known []string
	for _, schema := range s {
		known = append(known, schema.FieldNames()...)
	}
	if known == nil {
		return "its parent is a list; go through the items"
	}
	return hint(name, known, "check the field's place with kubectl explain")
}

// follow goes down a path that an expression reads, and warns of a step that does not exist.
func (l *linter) follow(s schemas, path value.Path, from int, at diag.Pos) schemas {
	for i := from; i < len(path); i++ {
		if _, err := strconv.Atoi(path[i]); err == nil {
			s = s.item()
			continue
		}
		below, possible := s.field(path[i])
		if !possible {
			l.warn(at, codeUnknownPath, "%s has no field %q in the kinds that are matched", path[:i], path[i]).fix("%s", s.remedy(path[i]))
		}
		s = below
	}
	return s
}
