package syntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
	"github.com/kpol-dev/kpol/internal/value"
)

func parseRule(t *testing.T, fields string) *Rule {
	t.Helper()
	r, problems := ParseRule(value.MapAt(worldtest.Value(t, "{name: r, match: {}, "+fields+"}")), diag.Pos{})
	if problems.HasErrors() {
		t.Fatal(problems.Err())
	}
	return r
}

func TestLoopsAndConditions(t *testing.T) {
	const one = "[{operator: In}]"
	for _, tt := range []struct{ name, rule, loops, conditions string }{
		{
			"validate", "preconditions: " + one + ", validate: {foreach: [{list: a, foreach: [{list: b, deny: {conditions: {any: " + one + "}}}]}, {list: c}]}",
			"a b c", "preconditions[0] validate.foreach[0].foreach[0].deny.conditions.any[0]",
		},
		{
			"mutate", "mutate: {targets: [{preconditions: " + one + "}], foreach: [{list: a, foreach: [{list: b, preconditions: " + one + "}]}]}",
			"a b", "mutate.foreach[0].foreach[0].preconditions[0] mutate.targets[0].preconditions[0]",
		},
		{"generate", "generate: {foreach: [{list: a, preconditions: {all: " + one + "}}]}", "a", "generate.foreach[0].preconditions.all[0]"},
		{"verifyImages", "verifyImages: [{validate: {deny: {conditions: " + one + "}}}]", "", "verifyImages[0].validate.deny.conditions[0]"},
		{"data is not policy", "generate: {data: {preconditions: " + one + ", foreach: [{list: a}]}}", "", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := parseRule(t, tt.rule)
			var loops, conditions []string
			for _, loop := range r.Loops() {
				loops = append(loops, loop.List)
			}
			for _, set := range r.Conditions() {
				for _, c := range append(set.Any, set.All...) {
					conditions = append(conditions, c.At.Path.String())
				}
			}
			if strings.Join(loops, " ") != tt.loops || strings.Join(conditions, " ") != tt.conditions {
				t.Errorf("%s has the loops %v and the conditions %v, want %s and %s", tt.rule, loops, conditions, tt.loops, tt.conditions)
			}
		})
	}
}

func TestTextsAndTheirLoops(t *testing.T) {
	r := parseRule(t, `validate: {message: "#1", foreach: [{list: a, foreach: [{list: b, pattern: {"#2": ["#3", 4]}}]}, {list: c, pattern: "#5"}]}`)
	var got []string
	for _, text := range r.Texts() {
		if !strings.HasPrefix(text.Value, "#") {
			continue
		}
		list := "none"
		if loop, found := r.LoopAround(r.At.Field(text.Place...)); found {
			list = loop.List
		}
		got = append(got, fmt.Sprint(text.Value, " in ", list, " key:", text.IsKey, " message:", text.IsMessage()))
	}
	const want = "#2 in b key:true message:false, #3 in b key:false message:false, #5 in c key:false message:false, #1 in none key:false message:true"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestAnchorsAreParsedInPlace(t *testing.T) {
	r := parseRule(t, "validate: {anyPattern: [{a: [{^(b): []}]}, {X(c): null}]}, mutate: {foreach: [{list: l, patchStrategicMerge: {+(d): 1}}]}")
	var got []string
	for _, spec := range append(r.Validate.Patterns(), *r.Mutate.ForEach[0].Merge) {
		for node := range spec.Below() {
			got = append(got, fmt.Sprint(node.At.Path[:len(node.At.Path)-1], " ", node.Anchor, " ", node.Name))
		}
	}
	const want = `validate.anyPattern[0] plain a
validate.anyPattern[0].a plain 0
validate.anyPattern[0].a[0] existence b
validate.anyPattern[1] negation c
mutate.foreach[0].patchStrategicMerge add-if-absent d`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
