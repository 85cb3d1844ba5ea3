package classic

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/value"
)

// checkVariables refuses variables that cannot have a value where they stand.
func (b *builder) checkVariables(spec *ruleSpec) {
	defined := append(vars.Builtins(), "image")
	if spec.phase() == rule.MutateExisting {
		defined = append(defined, "target")
	}
	value.Walk(spec.tree, func(place value.Path, node any) {
		if n := len(place); n > 1 && (place[n-2] == "context" || place[n-2] == "attestations") && value.StringAt(node, "name") != "" {
			root, _, _ := strings.Cut(value.StringAt(node, "name"), ".")
			defined = append(defined, root)
		}
	})
	value.Walk(spec.tree, func(place value.Path, node any) {
		if len(place) == 0 || slices.Contains(place, "attestations") || place[0] == "validate" && slices.Contains(place, "cel") {
			return
		}
		for _, variable := range append(vars.Find(value.StringAt(node)), vars.Find(place[len(place)-1])...) {
			b.checkVariable(spec, variable.Source, place, defined)
		}
	})
}

func (b *builder) checkVariable(spec *ruleSpec, source string, place value.Path, defined []string) {
	at := spec.At.Field(place...)
	if place[0] == "match" || place[0] == "exclude" {
		b.refuse(at, "%s cannot hold variables", place[0])
		return
	}
	if b.background() && spec.phase() != rule.MutateExisting && ReadsUser(source) {
		b.refuse(at, "{{ %s }} has a value only at admission; set background: false", source)
	}
	expr, err := jp.Compile(source)
	if err != nil || place[len(place)-1] == "message" {
		return
	}
	path, plain := expr.Path()
	if !plain || len(path) == 0 {
		return
	}
	switch root := path[0]; {
	case root == "target" && slices.Contains(defined, root) && !mayReadTarget(place):
		b.refuse(at, "{{ %s }} has no value before the targets are found; use it in a target's context or preconditions", source)
	case strings.HasPrefix(root, "element") && !slices.Contains(defined, root):
		if !slices.Contains(place, "foreach") {
			b.refuse(at, "{{ %s }} has a value only inside a foreach", source)
		}
	case !slices.ContainsFunc(defined, func(name string) bool { return strings.Contains(source, name) }):
		b.problems.Errorf(at, diag.CodeExpression, "{{ %s }} reads %q, which no context entry defines%s", source, root, diag.Suggest(root, defined))
	}
}

func mayReadTarget(place value.Path) bool {
	return place[0] == "mutate" && (place[1] != "targets" || slices.Contains(place, "context") || slices.Contains(place, "preconditions"))
}

// ReadsUser reports whether an expression reads what only an admission request has.
func ReadsUser(source string) bool {
	return slices.ContainsFunc([]string{"request.userInfo", "request.roles", "request.clusterRoles", "serviceAccountName", "serviceAccountNamespace"},
		func(name string) bool {
			before, _, found := strings.Cut(source, name)
			return found && !strings.HasSuffix(before, ".")
		})
}
