package assert

import (
	"testing"

	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
)

func TestCheck(t *testing.T) {
	got := worldtest.Value(t, "{name: web, items: [{v: 1}, {v: 2}], (odd): 1}")
	for tree, want := range map[string]int{
		"{name: web}":                             0,
		"{name: ($name)}":                         0,
		"{gone: null}":                            1,
		"{(gone): null}":                          0,
		"{items: [{v: 1}]}":                       1,
		"{items: [{v: 2}, {v: 1}]}":               2,
		"{(length(items)): 2}":                    0,
		"{~.items: {(v > `1`): true}}":            1,
		"{~i.items: {(v > $i): true}}":            0,
		"{items->all: [{}, {(length($all)): 2}]}": 0,
		`{\(odd)\: 1}`:                            0,
	} {
		failures, err := Evaluator{Bindings: Bindings{"name": "web"}}.Check(worldtest.Value(t, tree), got)
		if err != nil || len(failures) != want {
			t.Errorf("%s: got %v and %v, want %d failures", tree, failures, err, want)
		}
	}
}
