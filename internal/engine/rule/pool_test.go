package rule

import (
	"reflect"
	"testing"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// TestPoolSharesOnlyEqualDetails has a case for each field, so that a new one cannot be overlooked.
func TestPoolSharesOnlyEqualDetails(t *testing.T) {
	others := map[string]Detail{
		"Path": {Path: value.Path{"a"}}, "Want": {Want: "a"}, "SetBy": {SetBy: &Meta{}}, "Summary": {Summary: "a"},
		"Parts": {Parts: []value.Path{{"a"}}}, "Others": {Others: []Detail{{}}}, "Excused": {Excused: 1},
		"Properties": {Properties: map[string]string{}}, "Patched": {Patched: &kube.Object{}}, "Effects": {Effects: []Effect{}},
		"Idle": {Idle: true}, "Exceptions": {Exceptions: []*kube.Object{}}, "Derived": {Derived: &Derivation{}},
	}
	for field := range reflect.TypeFor[Detail]().Fields() {
		results := []Result{Failed("a").With(Detail{}), Failed("a").With(Detail{}), Failed("a").With(others[field.Name])}
		NewPool().Share(results)
		if results[0].Detail != results[1].Detail || results[0].Detail == results[2].Detail {
			t.Errorf("%s: equal details are not shared, or different ones are", field.Name)
		}
	}
}
