package baseline

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/testkit/outcometest"
)

func TestAWrittenEntryExcusesItsObjectAndNoOther(t *testing.T) {
	file, meta := filepath.Join(t.TempDir(), "baseline.yaml"), outcometest.Rule(t, "p", "r", rule.Validate)
	pod := outcometest.Object(t, "pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: x}}")
	failing := func(name string) *rule.Review {
		return outcometest.Created(pod.With(name, "metadata", "name"), rule.Result{Rule: meta, Status: rule.Fail})
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(rapid.Just("*"), rapid.String()).Draw(t, "name")
		written := New(file)
		written.Update(&outcome.Record{Reviews: []*rule.Review{failing(name)}}, false)
		if err := written.Write(); err != nil {
			t.Fatal(err)
		}
		data, _ := os.ReadFile(file)
		read, err := Parse(file, data)
		if err != nil {
			t.Fatal(err)
		}
		known, other := failing(name), failing(name+"x")
		read.Excuse(&outcome.Record{Reviews: []*rule.Review{known, other}})
		if known.Results[0].Status != rule.Skip || other.Results[0].Status != rule.Fail {
			t.Errorf("got %s and %s, want skip and fail, from\n%s", known.Results[0].Status, other.Results[0].Status, data)
		}
	})
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "needs the line",
		"version: 1\nviolations: a":              "must be a list",
		"version: 1\nviolations:\n- {object: a}": "b.yaml:3:3: an entry needs",
		"version: 1\nviolations:\n- {object: a, policy: p, rul: r}": `did you mean "rule"`,
		"version: 1\nviolations:\n<<<<<<< HEAD\n- {}\n=======\n":    "merge conflict",
	} {
		if _, err := Parse("b.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
