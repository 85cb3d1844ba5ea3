package lint

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/value"
)

// read is one JMESPath expression of a rule.
type read struct {
	*jp.Expr
	place value.Path
}

func (r read) isList() bool { return last(r.place) == "list" }

// readsOf returns a rule's variables and the lists of its loops.
func readsOf(tree map[string]any) []read {
	var reads []read
	walkText(tree, func(place value.Path, text string) {
		if slices.Contains(place, "attestations") || slices.Contains(place, "cel") {
			return
		}
		var sources []string
		for _, variable := range vars.Find(text) {
			sources = append(sources, variable.Source)
		}
		if n := len(place); sources == nil && n > 2 && place[n-1] == "list" && place[n-3] == "foreach" {
			sources = []string{text}
		}
		for _, source := range sources {
			if expr, err := jp.Compile(source); err == nil {
				reads = append(reads, read{expr, place})
			}
		}
	})
	return reads
}

// rootOf returns how many steps of a path lead to the request's object or its old form, or 0.
func rootOf(path value.Path) int {
	if len(path) > 1 && path[0] == "request" && (path[1] == "object" || path[1] == "oldObject") {
		return 2
	}
	return 0
}

// elementOf returns the schema of the element of the innermost loop around a place.
func (l *linter) elementOf(r classic.Written, root schemas, place value.Path) schemas {
	for i := len(place) - 2; i >= 0; i-- {
		if place[i] != "foreach" {
			continue
		}
		expr, err := jp.Compile(strings.TrimSuffix(value.StringAt(r.Tree, place[:i+2].Field("list")...), "[]"))
		if err != nil {
			return nil
		}
		if path, plain := expr.Path(); plain && rootOf(path) > 0 {
			return new(linter).follow(root, path, rootOf(path), diag.Pos{}).item() // the list has its own warning
		}
		return nil
	}
	return nil
}

func (l *linter) checkVariables(r classic.Written, root schemas) {
	reads := readsOf(r.Tree)
	for _, one := range reads {
		at := r.Meta().Pos.Field(one.place...)
		for _, path := range one.Paths() {
			if from := rootOf(path); from > 0 {
				l.follow(root, path, from, at)
			} else if path[0] == "element" && !one.isList() {
				l.follow(l.elementOf(r, root, one.place), path, 1, at)
			}
		}
		if last(one.place) != "message" { // a message that cannot be resolved changes no verdict
			l.checkFallback(r, one, reads)
		}
	}
	l.checkOldObject(r, reads)
}

// oftenMissing returns the step of a path that many objects lack, or "".
func oftenMissing(path value.Path) string {
	optional := []string{
		"labels", "annotations", "ownerReferences", "nodeSelector", "securityContext", "limits", "requests", "affinity",
		"initContainers", "ephemeralContainers", "volumes", "volumeMounts", "env", "envFrom", "imagePullSecrets", "tls",
	}
	required := strings.HasSuffix(path.String(), "template.metadata.labels") // a selector must match them
	if required || !slices.ContainsFunc(path, func(step string) bool { return slices.Contains(optional, step) }) {
		return ""
	}
	return last(path)
}

func (l *linter) checkFallback(r classic.Written, one read, reads []read) {
	path, plain := one.Path()
	if !plain || len(path) == 0 || rootOf(path) == 0 && path[0] != "element" || one.isList() && one.place[0] == "validate" {
		return // a validating loop passes over a missing list
	}
	key := oftenMissing(path)
	guards := func(other read) bool {
		_, plain := other.Path()
		return !plain && strings.Contains(other.String(), key) &&
			(other.isList() || slices.Contains(other.place, "preconditions") || slices.Contains(other.place, "conditions"))
	}
	selected := strings.Contains(value.JSON(r.Tree["match"]), value.JSON(key))
	if key == "" || selected || slices.ContainsFunc(reads, guards) {
		return
	}
	outcome, fallback := "gives an error", "''"
	if one.place[0] == "validate" && slices.Contains(one.place, "preconditions") {
		outcome = "passes over an element"
	}
	if one.isList() {
		fallback = "`[]`"
	}
	l.warn(r.Meta().Pos.Field(one.place...), codeMissingKey, "%s %s when %q is missing", one, outcome, key).fix("write %s || %s", one, fallback)
}

// checkOldObject warns of a rule that scans run although it compares with the old object. The compiler refuses the user's variables.
func (l *linter) checkOldObject(r classic.Written, reads []read) {
	if !r.Meta().Background || !takes(r, rule.Create) || strings.Contains(value.JSON(r.Tree), "request.operation") {
		return
	}
	for _, one := range reads {
		if last(one.place) != "message" && strings.Contains(one.String(), "request.oldObject.") {
			l.warn(r.Meta().Pos.Field(one.place...), codeAdmissionVariable, "a background scan runs this rule too, and has no request.oldObject").
				fix("match only the operation UPDATE, or set background: false")
			return
		}
	}
}
