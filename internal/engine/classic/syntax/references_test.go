package syntax

import (
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

// resolveBeside resolves text in a pattern that has other fields to refer to.
func resolveBeside(t *testing.T, text, sibling string) (string, diag.List) {
	t.Helper()
	fields := map[string]any{"here": text, "=(other)": sibling, "list": []any{int64(7)}}
	tree := map[string]any{"name": "r", "validate": map[string]any{"pattern": map[string]any{"spec": fields}}}
	var problems diag.List
	before := value.Clone(tree)
	resolved := resolveReferences(tree, diag.Pos{}, &problems)
	if !value.Equal(tree, before) {
		t.Errorf("resolving %q changed the rule to %s", text, value.JSON(tree))
	}
	return value.StringAt(resolved, "validate", "pattern", "spec", "here"), problems
}

func TestReferences(t *testing.T) {
	for _, tt := range []struct {
		name, text, want string
		refused          bool
	}{
		{"a sibling, whatever its anchor", "$(./../other)", "x", false},
		{"an operator stays", "$(<=./../list/0)", "<=7", false},
		{"an absolute path starts at the pattern", "a-$(/spec/other)", "a-x", false},
		{"a relative one may leave it", "$(./../../../../name)", "r", false},
		{"an escape stays text", `\$(HOME)`, "$(HOME)", false},
		{"a space makes it no reference", "$(date +%s)", "$(date +%s)", false},
		{"@ is the field at this place", "{{@}}", `{{ request.object."spec"."here" }}`, false},
		{"a missing field", "$(HOME)", "", true},
		{"a list is no value", "$(./../list)", "", true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got, problems := resolveBeside(t, tt.text, "x"); got != tt.want || problems.HasErrors() != tt.refused {
				t.Errorf("%s gives %q and %v, want %q, refused: %v", tt.text, got, problems.Err(), tt.want, tt.refused)
			}
		})
	}
}

func FuzzReferences(f *testing.F) {
	for _, seed := range []string{"", "$(./../other)", `\$(a)`, "$(/)", "$(!)", "$(../../../../../..)", "$($(a))", "{{ @ }}", "$(./../list/-1)", "$(.)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, problems := resolveBeside(t, text, "x")
		if strings.Contains(text, "@") {
			return // {{ @ }} has no escape
		}
		if !strings.Contains(text, "$(") && (got != text || problems != nil) {
			t.Errorf("%q has no reference, but gives %q and %v", text, got, problems.Err())
		}
		escaped := referenceSyntax().ReplaceAllStringFunc(text, func(reference string) string { return `\` + reference })
		if got, problems := resolveBeside(t, escaped, "x"); got != text || problems != nil {
			t.Errorf("%q gives %q and %v, want %q", escaped, got, problems.Err(), text)
		}
		if got, _ := resolveBeside(t, "<$(./../other)>", text); got != "<"+text+">" {
			t.Errorf("a reference to %q gives %q", text, got)
		}
	})
}
