package vars

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
)

// FuzzText holds the scanner against the grammar of a variable, and passes the text through one as data.
func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"", "plain", "{{ data }}", "a{{b}}c{{- d }}", `\{{ a }}`, `\\{{ a }}`, "{{ a.{{ b }} }}", "{{ {k: a} }}", "{{ {k: {l: a}} }}",
		"{{{ a }}}", "{{ a } }}", "{{}}", "{{", "}}{{", "-{{ request.name }}",
	} {
		f.Add(seed)
	}
	grammar := regexp.MustCompile(`^\{\{(?:[^{}]|\{[^{}]*\})*\}\}`)
	object := worldtest.Parse(f, "{apiVersion: v1, kind: Pod, metadata: {name: web}}")[0]
	f.Fuzz(func(t *testing.T, text string) {
		var got, want []string
		for _, variable := range Find(text) {
			got = append(got, text[variable.start:variable.end])
		}
		for i := 0; i < len(text); i++ {
			if found := grammar.FindString(text[i:]); found != "" && !strings.HasSuffix(text[:i], `\`) {
				want, i = append(want, found), i+len(found)-1
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("Find(%q) = %q, want %q", text, got, want)
		}

		scope := NewScope(new(worldtest.World).Create(object), &rule.Meta{Policy: &rule.Policy{Object: object}})
		resolve := func(source string) (any, error) {
			return CompileText(source, diag.Pos{}, new(diag.List)).Resolve(scope)
		}
		if got, err := resolve(text); want == nil && (err != nil || got != unescape(text)) {
			t.Errorf("%q has no variable, but gives %q, %v", text, got, err)
		}
		scope = scope.Bind("data", text)
		if got, err := resolve("{{- data }}"); err != nil || got != text {
			t.Errorf("a shallow variable turns %q into %q, %v", text, got, err)
		}
		// Of three braces, a backslash escapes only the first two.
		if got, err := resolve("<{{- data }}>"); !strings.Contains(text, "{{{") && (err != nil || got != "<"+text+">") {
			t.Errorf("a shallow variable within text turns %q into %q, %v", text, got, err)
		}
	})
}
