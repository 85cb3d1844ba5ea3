package classic

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/engine/vars"
)

// checkVariables refuses variables that cannot have a value where they stand.
func (b *builder) checkVariables(spec *syntax.Rule) {
	texts := spec.Texts()
	defined := append(vars.Builtins(), "image")
	if spec.Phase() == rule.MutateExisting {
		defined = append(defined, "target")
	}
	for _, text := range texts {
		if definesVariable(text) {
			root, _, _ := strings.Cut(text.Value, ".")
			defined = append(defined, root)
		}
	}
	for _, text := range texts {
		if text.Within("attestations") || text.Place[0] == "validate" && text.Within("cel") {
			continue
		}
		for _, variable := range vars.Find(text.Value) {
			b.checkVariable(spec, variable.Source, text, defined)
		}
	}
}

// definesVariable reports whether text is the name of a context entry or an attestation, even of one in a generated policy.
func definesVariable(text syntax.Text) bool {
	n := len(text.Place)
	return !text.IsKey && text.Value != "" && n > 2 && text.Place[n-1] == "name" && (text.Place[n-3] == "context" || text.Place[n-3] == "attestations")
}

func (b *builder) checkVariable(spec *syntax.Rule, source string, text syntax.Text, defined []string) {
	at := spec.At.Field(text.Place...)
	if block := text.Place[0]; block == "match" || block == "exclude" {
		b.refuse(at, "%s cannot hold variables", block)
		return
	}
	if b.background() && spec.Phase() != rule.MutateExisting && readsUser(source) {
		b.refuse(at, "{{ %s }} has a value only at admission; set background: false", source)
	}
	expr, err := jp.Compile(source)
	if err != nil || text.IsMessage() {
		return
	}
	path, plain := expr.Path()
	if !plain || len(path) == 0 {
		return
	}
	switch root := path[0]; {
	case root == "target" && slices.Contains(defined, root) && !mayReadTarget(text):
		b.refuse(at, "{{ %s }} has no value before the targets are found; use it in a target's context or preconditions", source)
	case strings.HasPrefix(root, "element") && !slices.Contains(defined, root):
		if !text.Within("foreach") {
			b.refuse(at, "{{ %s }} has a value only inside a foreach", source)
		}
	case !slices.ContainsFunc(defined, func(name string) bool { return strings.Contains(source, name) }):
		b.problems.Errorf(at, diag.CodeExpression, "{{ %s }} reads %q, which no context entry defines%s", source, root, diag.Suggest(root, defined))
	}
}

func mayReadTarget(text syntax.Text) bool {
	return text.Place[0] == "mutate" && (text.Place[1] != "targets" || text.Within("context", "preconditions"))
}

// readsUser reports whether an expression reads what only an admission request has.
func readsUser(source string) bool {
	return slices.ContainsFunc([]string{"request.userInfo", "request.roles", "request.clusterRoles", "serviceAccountName", "serviceAccountNamespace"},
		func(name string) bool {
			before, _, found := strings.Cut(source, name)
			return found && !strings.HasSuffix(before, ".")
		})
}
