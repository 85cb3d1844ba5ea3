package lint

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/value"
)

// read is one JMESPath expression of a rule.
type read struct {
	*jp.Expr
	text   syntax.Text // that holds it
	at     diag.Pos
	loop   *syntax.Loop // the innermost around it, if inLoop
	inLoop bool
	isList bool // of that loop
}

// readsOf returns a rule's variables and the lists of its loops.
func readsOf(r *syntax.Rule) []read {
	var reads []read
	for _, text := range r.Texts() {
		if text.IsKey || text.Within("attestations", "cel") {
			continue
		}
		one := read{text: text, at: r.At.Field(text.Place...)}
		one.loop, one.inLoop = r.LoopAround(one.at)
		one.isList = one.inLoop && slices.Equal(one.at.Path, one.loop.At.Path.Field("list"))
		var sources []string
		for _, variable := range vars.Find(text.Value) {
			sources = append(sources, variable.Source)
		}
		if sources == nil && one.isList {
			sources = []string{text.Value}
		}
		for _, source := range sources {
			var err error
			if one.Expr, err = jp.Compile(source); err == nil {
				reads = append(reads, one)
			}
		}
	}
	return reads
}

// rootOf returns how many steps of a path lead to the request's object or its old form, or 0.
func rootOf(path value.Path) int {
	if len(path) > 1 && path[0] == "request" && (path[1] == "object" || path[1] == "oldObject") {
		return 2
	}
	return 0
}

// elementOf returns the schema of a loop's element.
func elementOf(loop *syntax.Loop, root schemas) schemas {
	expr, err := jp.Compile(strings.TrimSuffix(loop.List, "[]"))
	if err != nil {
		return nil
	}
	if path, plain := expr.Path(); plain && rootOf(path) > 0 {
		return new(linter).follow(root, path, rootOf(path), diag.Pos{}).item() // the list has its own warning
	}
	return nil
}

func (l *linter) checkVariables(r written, root schemas) {
	reads := readsOf(r.Rule)
	for _, one := range reads {
		for _, path := range one.Paths() {
			if from := rootOf(path); from > 0 {
				l.follow(root, path, from, one.at)
			} else if path[0] == "element" && one.inLoop && !one.isList {
				l.follow(elementOf(one.loop, root), path, 1, one.at)
			}
		}
		if !one.text.IsMessage() { // a message that cannot be resolved changes no verdict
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

func (l *linter) checkFallback(r written, one read, reads []read) {
	path, plain := one.Path()
	if !plain || len(path) == 0 || rootOf(path) == 0 && path[0] != "element" || one.isList && one.text.Place[0] == "validate" {
		return // a validating loop passes over a missing list
	}
	key := oftenMissing(path)
	guards := func(other read) bool {
		_, plain := other.Path()
		return !plain && strings.Contains(other.String(), key) &&
			(other.isList || other.text.Within("preconditions", "conditions"))
	}
	selected := slices.ContainsFunc(r.Texts(), func(text syntax.Text) bool { return text.Place[0] == "match" && text.Value == key })
	if key == "" || selected || slices.ContainsFunc(reads, guards) {
		return
	}
	outcome, fallback := "gives an error", "''"
	if one.text.Place[0] == "validate" && one.text.Within("preconditions") {
		outcome = "passes over an element"
	}
	if one.isList {
		fallback = "`[]`"
	}
	l.warn(one.at, codeMissingKey, "%s %s when %q is missing", one, outcome, key).fix("write %s || %s", one, fallback)
}

// checkOldObject warns of a rule that scans run although it compares with the old object. The compiler refuses the user's variables.
func (l *linter) checkOldObject(r written, reads []read) {
	readsOperation := func(text syntax.Text) bool { return strings.Contains(text.Value, "request.operation") }
	if !r.meta.Background || !takes(r, rule.Create) || slices.ContainsFunc(r.Texts(), readsOperation) {
		return
	}
	for _, one := range reads {
		if !one.text.IsMessage() && strings.Contains(one.String(), "request.oldObject.") {
			l.warn(one.at, codeAdmissionVariable, "a background scan runs this rule too, and has no request.oldObject").
				fix("match only the operation UPDATE, or set background: false")
			return
		}
	}
}
