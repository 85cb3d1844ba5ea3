package lint

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic"
	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// checkBody checks each pattern and merge patch of a rule, in loops too.
func (l *linter) checkBody(r classic.Written, root schemas) {
	if r.Meta().Phase == rule.MutateExisting {
		root = nil // the patch is for the targets
	}
	value.Walk(r.Tree, func(place value.Path, node any) {
		n := len(place)
		if n < 2 || place[0] != "validate" && place[0] != "mutate" {
			return
		}
		at, inLoop := r.Meta().Pos.Field(place...), slices.Contains(place, "foreach")
		switch first := slices.IndexFunc(place, isObjectText); {
		case first == n-1 && place[first] == "patchStrategicMerge":
			l.checkFields(node, root, at)
			l.checkMerge(node, at, inLoop)
		case first == n-1 && place[first] == "pattern", first == n-2 && place[first] == "anyPattern":
			subject := root
			if inLoop {
				subject = l.patternSubject(r, root, place[:first])
			}
			l.checkFields(node, subject, at)
			l.checkPattern(node, at)
		}
	})
}

// patternSubject returns what the pattern of a loop is held against.
func (l *linter) patternSubject(r classic.Written, root schemas, loop value.Path) schemas {
	if scoped, _ := value.Lookup(r.Tree, loop.Field("elementScope")...); scoped == false {
		return root
	}
	return l.elementOf(r, root, loop)
}

// checkFields holds the keys of a pattern or a patch against the schema.
func (l *linter) checkFields(tree any, s schemas, at diag.Pos) {
	for i, item := range value.ListAt(tree) {
		l.checkFields(item, s.item(), at.Index(i))
	}
	entries := value.MapAt(tree)
	for _, key := range value.Keys(entries) {
		_, name := pattern.ParseKey(key)
		if strings.Contains(name, "{{") || strings.HasPrefix(name, "$") {
			continue
		}
		below, fix := s.field(name)
		if fix != "" {
			l.warn(at.Field(key), codeUnknownPath, "the kinds that are matched have no field %q here", name).fix("%s", fix)
		}
		l.checkFields(entries[key], below, at.Field(key))
	}
}

func (l *linter) checkPattern(tree any, at diag.Pos) {
	if !canFail(tree) {
		l.warn(at, codeIdleAnchor, "every test of this pattern is a condition, so it passes or skips and never fails").
			fix("add a plain field, or write =(key) for a field that must fit if it is there")
	}
	value.Walk(tree, func(place value.Path, node any) {
		if len(place) == 0 {
			return
		}
		items, isList := node.([]any)
		switch anchor, name := pattern.ParseKey(last(place)); {
		case anchor == pattern.AddIfAbsent:
			l.warn(at.Field(place...), codeIdleAnchor, "+(%s) adds nothing in a validation", name).fix("write %s, or =(%[1]s) if it may be missing", name)
		case anchor == pattern.Existence && !isList:
			l.warn(at.Field(place...), codeIdleAnchor, "^(%s) works only on a list", name).fix("write %s", name)
		case anchor != pattern.Existence && anchor != pattern.Negation && len(items) > 1:
			l.warn(at.Field(place...).Index(1), codePatternList, "only the first item of %s is used, and every element is held against it", name).
				fix("merge the items, write ^(%s) for items that must each be found, or use foreach", name)
		}
	})
}

// canFail reports whether a pattern tests anything outside its conditions.
func canFail(tree any) bool {
	if items := value.ListAt(tree); len(items) > 0 {
		return canFail(items[0])
	}
	entries := value.MapAt(tree)
	return len(entries) == 0 || slices.ContainsFunc(value.Keys(entries), func(key string) bool {
		anchor, _ := pattern.ParseKey(key)
		return anchor == pattern.Negation || anchor == pattern.Existence || !anchor.IsCondition() && canFail(entries[key])
	})
}
