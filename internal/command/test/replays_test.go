package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report"
)

func run(t *testing.T, file string) *Result {
	t.Helper()
	result, err := Run(Options{Paths: []string{file}, Runtime: input.Runtime{Now: time.Date(2026, 1, 15, 12, 0, 30, 0, time.UTC)}})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// TestReplays runs the Chainsaw tests under testdata/replays. So that none of their
// checks is idle, a file must also fail with any one assert and error swapped.
func TestReplays(t *testing.T) {
	files, _ := filepath.Glob("../../../testdata/replays/*.yaml")
	if len(files) == 0 {
		t.Fatal("there are no replays")
	}
	check, opposite := regexp.MustCompile(`- (assert|error):`), map[string]string{"assert": "error", "error": "assert"}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			if result := run(t, file); result.Verdict != outcome.Clean {
				var text strings.Builder
				err := result.Write(&text, "text", report.Options{})
				t.Fatalf("%v %v\n%s", err, result.Problems, &text)
			}
			written, _ := os.ReadFile(file)
			swapped := filepath.Join(t.TempDir(), "swapped.yaml")
			for _, at := range check.FindAllSubmatchIndex(written, -1) {
				before, verb, after := written[:at[2]], written[at[2]:at[3]], written[at[3]:]
				if err := os.WriteFile(swapped, slices.Concat(before, []byte(opposite[string(verb)]), after), 0o600); err != nil {
					t.Fatal(err)
				}
				if run(t, swapped).Verdict != outcome.Violated {
					t.Errorf("line %d: the %s holds both ways", strings.Count(string(before), "\n")+1, verb)
				}
			}
		})
	}
}
