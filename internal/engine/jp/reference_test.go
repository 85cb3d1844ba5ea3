package jp

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	original "github.com/jmespath/go-jmespath"
	fork "github.com/kyverno/go-jmespath"
	"pgregory.net/rapid"

	"github.com/kpol-dev/kpol/internal/value"
)

// Maps below the root have one entry, since the references iterate over them in random order.
const referenceData = `{"a": {"b": [3, 1.5, 2]}, "b": [{"a": 2}, {"a": 1}, {"b": "x"}, [{"a": null}]], "s": ["y", "x"], "t": "text", "n": -2, "e": []}`

func expressions(depth int) *rapid.Generator[string] {
	leaves := rapid.SampledFrom([]string{"a", "b", "s", "t", "n", "e", "none", "a.b", "a.none", "b[:2]", "`2`", "'x'", "`null`"})
	if depth == 0 {
		return leaves
	}
	forms := strings.Split("#.a;#.b;#[0];#[-1];#[::-1];#[*].a;#[];#[?#];#[?a > `1`];a.*.not_null(#);(#);!#;# | #;# || #;# && #;# == #;# != #;# < #;# >= #;"+
		"[#, #];{k: #};length(#);abs(#);ceil(#);floor(#);max(#);min(#);sort(#);reverse(#);type(#);to_array(#);to_number(#);to_string(#);"+
		"not_null(#, #);contains(#, 'x');starts_with(#, #);ends_with(#, #);join('-', #);map(&a, #);max_by(#, &a);min_by(#, &a);"+
		"sort_by(#[*], &a);keys(a);values(a);merge(`{}`, `{\"k\": 1}`)", ";")
	return rapid.Custom(func(t *rapid.T) string {
		text := rapid.SampledFrom(forms).Draw(t, "form")
		for strings.Contains(text, "#") {
			text = strings.Replace(text, "#", rapid.OneOf(leaves, expressions(depth-1)).Draw(t, "operand"), 1)
		}
		return text
	})
}

func floatData() any {
	var tree any
	_ = json.Unmarshal([]byte(referenceData), &tree)
	return tree
}

// verdict keeps of an error only whether it is a missing key.
func verdict(result any, err error) string {
	_, ours := errors.AsType[NotFoundError](err)
	_, theirs := errors.AsType[fork.NotFoundError](err)
	switch {
	case ours || theirs:
		return fmt.Sprint(err)
	case err != nil:
		return "error"
	}
	return value.JSON(result)
}

func TestAgreesWithReferences(t *testing.T) {
	data, untouched := wholeNumbers(floatData()), value.JSON(floatData())
	rapid.Check(t, func(t *rapid.T) {
		for _, src := range rapid.SliceOfN(expressions(3), 20, 20).Draw(t, "expressions") {
			want := verdict(fork.Search(src, floatData()))
			expr, err := Compile(src)
			if err != nil {
				if _, forkErr := fork.Compile(src); forkErr == nil {
					t.Fatalf("%s: %v, but the fork compiles it", src, err)
				}
				continue
			}
			if got := verdict(expr.Search(data, nil)); got != want {
				t.Fatalf("%s = %s, but the fork gives %s", src, got, want)
			}
			// The dialect of trees has no missing keys, like the original, and lacks the quirk of *.
			expr, _ = CompileTree(src)
			if got, want := verdict(expr.Search(data, nil)), verdict(original.Search(src, floatData())); got != want && !strings.Contains(src, ".*") {
				t.Fatalf("%s = %s in a tree, but the original gives %s", src, got, want)
			}
			if value.JSON(data) != untouched {
				t.Fatalf("%s changed its input", src)
			}
		}
	})
}
