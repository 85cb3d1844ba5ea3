package cond

import (
	"testing"

	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
)

func TestOperators(t *testing.T) {
	for _, tt := range []struct {
		key, operator, value string
		want                 bool
	}{
		{"1Gi", "Equals", "1024Mi", true},
		{"1", "Equals", "'1'", true},
		{"'1'", "Equals", "1", false},
		{"'100'", "Equals", "1*", false},
		{"'100'", "NotEquals", "1*", false},
		{"abc", "Equals", "a*", true},
		{"true", "NotEquals", "'true'", true},
		{"500m", "GreaterThan", "1", true},
		{"500m", "GreaterThan", "'1'", false},
		{"1Gi", "GreaterThan", "1", false},
		{"'5'", "LessThan", "60s", true},
		{"1.10.0", "GreaterThan", "1.2.3", true},
		{"90", "DurationGreaterThan", "1m", true},
		{"[a, b]", "AnyIn", "['b*']", true},
		{"'a*'", "AnyIn", "[ab]", true},
		{"[]", "AllIn", "[a]", true},
		{"[]", "AnyNotIn", "[a]", false},
		{"5", "AnyIn", "1-10", true},
		{"[a]", "AnyNotIn", "1-10", false},
		{"a", "AllNotIn", `'["b"]'`, true},
		{"a", "AnyNotIn", "5", false},
		{"a", "AnyNotIn", "'5'", false},
		{"[1, 5]", "AnyIn", "5", true},
		{"[a, c]", "NotIn", "[a, b]", true},
		{"[a]", "In", "[a, b]", true},
	} {
		if got := lookupOperator(tt.operator)(worldtest.Value(t, tt.key), worldtest.Value(t, tt.value)); got != tt.want {
			t.Errorf("%s %s %s = %v", tt.key, tt.operator, tt.value, got)
		}
	}
}
