package decode

import (
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
)

type item struct {
	At   diag.Pos
	Name string `json:"name" required:"true"`
}

type sample struct {
	Action string            `json:"action" enum:"Audit,Enforce"`
	Count  *int32            `json:"count"`
	Items  []item            `json:"items"`
	Labels map[string]string `json:"labels"`
}

func TestStrictRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"{itmes: []}":         `unknown field "itmes" in the document; did you mean "items"?`,
		"{action: enforce}":   `must be one of Audit, Enforce; did you mean "Enforce"?`,
		"{count: 1.5}":        "count must be a whole number",
		"{count: 3000000000}": "count must be a whole number",
		"{items: {name: a}}":  "items must be a list, not a map",
		"{items: [null]}":     `items[0] needs the field "name"`,
		"{labels: {a: true}}": "labels.a must be a string, not a boolean",
	} {
		if err := Strict(worldtest.Value(t, text), new(sample), diag.Pos{}).Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestStrictFills(t *testing.T) {
	var got sample
	problems := Strict(worldtest.Value(t, "{count: 2, action: null, items: [{name: a}, {name: b}]}"), &got, diag.Pos{})
	if len(problems) > 0 || *got.Count != 2 || got.Items[1].Name != "b" || got.Items[1].At.Path.String() != "items[1]" {
		t.Errorf("got %+v and %v", got, problems.Err())
	}
}
