package jp

import (
	"slices"
	"testing"

	fork "github.com/kyverno/go-jmespath"

	"github.com/kpol-dev/kpol/internal/value"
)

// forkDecides reports whether the fork has one answer for an expression, and it should be ours.
func forkDecides(ast fork.ASTNode) bool {
	switch name, _ := ast.Value.(string); ast.NodeType {
	case fork.ASTValueProjection:
		return false // it takes a map's values in random order
	case fork.ASTFunctionExpression:
		standard := slices.ContainsFunc(standardFunctions(), func(f *function) bool { return f.name == name })
		// Its sort_by writes to the data, and its mean of nothing is NaN.
		if !standard || slices.Contains([]string{"keys", "values", "sort_by", "avg"}, name) {
			return false
		}
	default:
	}
	return !slices.ContainsFunc(ast.Children, func(child fork.ASTNode) bool { return !forkDecides(child) })
}

func searchFork(src string) (outcome string, answered bool) {
	defer func() { answered = recover() == nil }()
	return verdict(fork.Search(src, floatData())), true
}

func FuzzSearch(f *testing.F) {
	for _, seed := range []string{
		"a.b[0]", "b[?a > `1`].a | [0]", "b[].a[::-1]", "{k: a.none || t, l: [n, 'x']}", "!e && \"t\"", "a.*", "$x.y",
		"max_by(b[:2], &a)", "map(&abs(@), a.b)", "join('-', sort(s))", "to_number(to_string(n))", "contains(s, 'x')", "merge(a, `{\"k\": 1}`)",
		"add('1Gi', '1Mi')", "divide('1h', `7`)", "modulo(n, `3`)", "round(`1.25`, `1`)", "sum(a.b)", "truncate(t, `2`)", "replace(t, 't', 'x', n)",
		"split(t, 'x')", "regex_replace_all('(t)', t, '${1}x')", "semver_compare('1.2.3', '>1.0.0')", "time_add('2025-01-02T03:04:05Z', '1h')",
		"parse_yaml('a: 1')", "lookup(s, `1`)", "items(a, 'k', 'v')", "object_from_lists(s, a.b)", "random('[a-z]{3}')", "base64_decode('YQ==')",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, src string) {
		data := wholeNumbers(floatData())
		for _, compile := range []func(string) (*Expr, error){Compile, CompileTree} {
			if first, second := outcome(compile, src, data), outcome(compile, src, data); first != second {
				t.Errorf("%s gives %s, and then %s", src, first, second)
			}
		}
		if !value.Equal(data, floatData()) {
			t.Fatalf("%s changed its input", src)
		}
		expr, err := Compile(src)
		if err != nil || !forkDecides(expr.ast) {
			return
		}
		got := verdict(expr.Search(data, nil))
		if want, answered := searchFork(src); answered && got != want {
			t.Errorf("%s = %s, but the fork gives %s", src, got, want)
		}
	})
}
