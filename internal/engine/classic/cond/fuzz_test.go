package cond

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kpol-dev/kpol/internal/value"
)

// operandOf reads JSON, and takes any other text as a string.
func operandOf(text string) any {
	var v any
	if json.Unmarshal([]byte(text), &v) != nil {
		return text
	}
	return v
}

// FuzzOperators checks that no two operators contradict each other, whatever the operands are taken for.
func FuzzOperators(f *testing.F) {
	for _, seed := range [][2]string{
		{"1Gi", "1024Mi"},
		{"90", "1m"},
		{`"5"`, "5"},
		{"1.2.3", "1.10.0"},
		{`["a", 1]`, `["a*", "1"]`},
		{"[5]", "1-10"},
		{"[-2]", "-5--1"},
		{"a", `"[\"a\"]"`},
		{`{"a": [1]}`, `{"a": [1.0]}`},
		{"true", "null"},
		{"[]", "[[]]"},
		{"NaN", `"1e3"`},
		{`"1e999999999"`, "1Gi"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, keyText, operandText string) {
		key, operand := operandOf(keyText), operandOf(operandText)
		if key == nil {
			return
		}
		holds := map[string]bool{}
		for name, operator := range knownOperators() {
			holds[name] = operator(key, operand)
		}
		exclusive := [][2]string{
			{"Equals", "NotEquals"},
			{"GreaterThan", "LessThanOrEquals"},
			{"LessThan", "GreaterThanOrEquals"},
			{"DurationGreaterThan", "DurationLessThanOrEquals"},
			{"AnyIn", "AllNotIn"},
			{"AllIn", "AnyNotIn"},
		}
		for _, pair := range exclusive {
			if holds[pair[0]] && holds[pair[1]] {
				t.Errorf("%#v is both %s and %s %#v", key, pair[0], pair[1], operand)
			}
		}
		for _, strict := range []string{"GreaterThan", "LessThan", "DurationGreaterThan", "DurationLessThan"} {
			if holds[strict] && !holds[strict+"OrEquals"] {
				t.Errorf("%#v is %s %#v, but not %[2]sOrEquals", key, strict, operand)
			}
		}
		if !value.Equal(key, operandOf(keyText)) || !value.Equal(operand, operandOf(operandText)) {
			t.Errorf("an operator changed %s or %s", keyText, operandText)
		}
	})
}
