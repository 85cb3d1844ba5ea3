package lint

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// checkBody checks each pattern and merge patch of a rule, in loops too.
func (l *linter) checkBody(r *syntax.Rule, root schemas) {
	if r.Validate != nil {
		l.checkPatterns(&r.Validate.Check, root)
		for _, loop := range r.Validate.CheckLoops() {
			subject := root
			if ptr.Deref(loop.ElementScope, true) {
				subject = elementOf(&loop.Loop, root)
			}
			l.checkPatterns(&loop.Check, subject)
		}
	}
	if r.Mutate != nil {
		if r.Phase() == rule.MutateExisting {
			root = nil // the patch is for the targets
		}
		l.checkPatch(&r.Mutate.Patch, root, false)
	}
}

func (l *linter) checkPatterns(check *syntax.Check, subject schemas) {
	for _, spec := range check.Patterns() {
		l.checkFields(spec, subject)
		l.checkPattern(spec)
	}
}

func (l *linter) checkPatch(patch *syntax.Patch, root schemas, inLoop bool) {
	if patch.Merge != nil {
		l.checkFields(*patch.Merge, root)
		l.checkMerge(*patch.Merge, inLoop)
	}
	for i := range patch.ForEach {
		l.checkPatch(&patch.ForEach[i].Patch, root, true)
	}
}

// checkFields holds the keys of a pattern or a patch against the schema.
func (l *linter) checkFields(spec pattern.Spec, s schemas) {
	for _, item := range spec.Items {
		l.checkFields(item, s.item())
	}
	for _, field := range spec.Fields {
		if strings.Contains(field.Name, "{{") || strings.HasPrefix(field.Name, "$") {
			continue
		}
		below, possible := s.field(field.Name)
		if !possible {
			l.warn(field.At, codeUnknownPath, "the kinds that are matched have no field %q here", field.Name).fix("%s", s.remedy(field.Name))
		}
		l.checkFields(field, below)
	}
}

func (l *linter) checkPattern(spec pattern.Spec) {
	if !canFail(spec) {
		l.warn(spec.At, codeIdleAnchor, "every test of this pattern is a condition, so it passes or skips and never fails").
			fix("add a plain field, or write =(key) for a field that must fit if it is there")
	}
	for node := range spec.Below() {
		if node.Anchor != pattern.Existence && node.Anchor != pattern.Negation && len(node.Items) > 1 {
			l.warn(node.Items[1].At, codePatternList, "only the first item of %s is used, and every element is held against it", node.Name).
				fix("merge the items, write ^(%s) for items that must each be found, or use foreach", node.Name)
		}
	}
}

// canFail reports whether a pattern tests anything outside its conditions.
func canFail(spec pattern.Spec) bool {
	if len(spec.Items) > 0 {
		return canFail(spec.Items[0])
	}
	return len(spec.Fields) == 0 || slices.ContainsFunc(spec.Fields, func(field pattern.Spec) bool {
		return field.Anchor == pattern.Negation || field.Anchor == pattern.Existence || !field.Anchor.IsCondition() && canFail(field)
	})
}
