package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/shlex"

	"github.com/kpol-dev/kpol/internal/cli"
)

// TestDocs runs each "$ kpol" line in the docs' console blocks from the root of
// the project, and wants the output that is shown below it.
func TestDocs(t *testing.T) {
	t.Chdir("../..")
	pages, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks, prompt := regexp.MustCompile("(?s)```console\n(.*?)```"), regexp.MustCompile(`(?m)^\$ (?:kpol|go run \./cmd/kpol) `)
	ran := 0
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range blocks.FindAllStringSubmatch(string(text), -1) {
			for _, example := range prompt.Split(block[1], -1)[1:] {
				line, want, _ := strings.Cut(example, "\n")
				args, err := shlex.Split(line)
				if err != nil {
					t.Fatalf("%s: %v", page, err)
				}
				var out strings.Builder
				cli.Run(t.Context(), args, cli.Streams{Out: &out, Err: &out})
				if diff := cmp.Diff(want, filepath.ToSlash(out.String())); diff != "" {
					t.Errorf("%s: kpol %s (-shown +got):\n%s", page, line, diff)
				}
				ran++
			}
		}
	}
	if ran == 0 {
		t.Error("the docs have no example")
	}
}
