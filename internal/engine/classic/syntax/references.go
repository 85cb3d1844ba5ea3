package syntax

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/value"
)

var (
	referenceSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\?\$\([^ )]+\)`) })
	selfSyntax      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{\s*@\s*\}\}`) })
)

// resolveReferences replaces what depends only on the rule's own text: a
// $(./path) reference to another of its fields, and {{ @ }}, which means the
// object's field at the place where it stands.
func resolveReferences(tree map[string]any, at diag.Pos, problems *diag.List) map[string]any {
	resolved := tree
	value.Walk(tree, func(place value.Path, node any) {
		text, _ := node.(string)
		if !strings.Contains(text, "$(") && !strings.Contains(text, "@") || !takesReferences(place) {
			return
		}
		changed := referenceSyntax().ReplaceAllStringFunc(text, func(reference string) string {
			if literal, escaped := strings.CutPrefix(reference, `\`); escaped {
				return literal
			}
			target, found := followReference(tree, place, reference[2:len(reference)-1])
			if !found {
				problems.Errorf(at.Field(place...), diag.CodeExpression,
					`the reference %s leads to no value in the rule; write \%s to keep it as text`, reference, reference)
			}
			return target
		})
		if self := selfExpression(tree, place); self != "" {
			changed = selfSyntax().ReplaceAllLiteralString(changed, "{{ "+self+" }}")
		}
		if changed != text {
			resolved = value.With(resolved, changed, place...)
		}
	})
	return resolved
}

func takesReferences(place value.Path) bool {
	otherLanguage := len(place) > 1 && place[0] == "validate" && (place[1] == "cel" || place[1] == "assert")
	return !otherLanguage && place[len(place)-1] != "message" && !slices.Contains([]string{"match", "exclude", "celPreconditions"}, place[0])
}

func followReference(tree any, from value.Path, reference string) (string, bool) {
	target := strings.TrimLeft(reference, "<>=!")
	operator := reference[:len(reference)-len(target)]
	if !path.IsAbs(target) {
		steps := make([]string, len(from))
		for i, step := range from {
			steps[i] = strings.ReplaceAll(step, "/", "\x00")
		}
		target = path.Join("/", path.Join(steps...), target)
	} else if body := bodyLength(from); body > 0 && from[0] == "validate" {
		target = path.Join("/", path.Join(from[:body]...), target)
	}
	for step := range strings.SplitSeq(target[1:], "/") {
		tree = childOf(tree, strings.ReplaceAll(step, "\x00", "/"))
	}
	switch tree.(type) {
	case nil, map[string]any, []any:
		return "", false
	}
	return operator + value.Text(tree), true
}

// childOf finds a key whether or not it has an anchor.
func childOf(node any, step string) any {
	if child, found := value.Lookup(node, step); found {
		return child
	}
	entries := value.MapAt(node)
	for _, key := range value.Keys(entries) {
		if _, name := pattern.ParseKey(key); name == step {
			return entries[key]
		}
	}
	return nil
}

// bodyLength returns how many steps of place lead to the root of a pattern or a merge patch, or 0.
func bodyLength(place value.Path) int {
	for i, step := range place {
		switch step {
		case "pattern", "patchStrategicMerge":
			return i + 1
		case "anyPattern":
			return min(i+2, len(place))
		}
	}
	return 0
}

func selfExpression(tree map[string]any, place value.Path) string {
	body := bodyLength(place)
	if body == 0 {
		return ""
	}
	expression := "request.object"
	if len(value.ListAt(tree, "mutate", "targets")) > 0 {
		expression = "target"
	}
	for i, step := range place[body:] {
		if value.ListAt(tree, place[:body+i]...) != nil {
			expression += "[" + step + "]"
			continue
		}
		_, name := pattern.ParseKey(step)
		expression += "." + strconv.Quote(name)
	}
	return expression
}
