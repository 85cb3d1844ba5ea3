package loader

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func repository() fstest.MapFS {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"repo/b.yaml":                  pod("b"),
		"repo/a/deep/A.YML":            pod("a"),
		"repo/c.json":                  jsonPod("c"),
		"repo/notes.txt":               pod("notes"),
		"repo/values.yaml":             "replicas: 1",
		"repo/junk.yaml":               "\x00\x01[",
		"repo/broken.yaml":             "kind: [Pod",
		"repo/.hidden/h.yaml":          pod("hidden"),
		"repo/tests/kyverno-test.yaml": "apiVersion: cli.kyverno.io/v1alpha1\nkind: Test",
		"repo/tests/fixture.yaml":      pod("fixture"),
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

func describe(result *Result) []string {
	var lines []string
	for _, o := range result.Objects {
		lines = append(lines, o.Name+" in "+o.Source.File)
	}
	for _, skip := range result.Skipped {
		lines = append(lines, "skip "+skip.Path)
	}
	for _, problem := range result.Diagnostics {
		lines = append(lines, fmt.Sprint(problem.Code, " ", problem.Pos.Locate()))
	}
	return lines
}

func TestLoad(t *testing.T) {
	for _, tt := range []struct {
		name        string
		paths, want []string
	}{
		{"a folder", []string{"./repo/"}, []string{
			"a in repo/a/deep/A.YML", "b in repo/b.yaml", "c in repo/c.json",
			"skip repo/.hidden", "skip repo/tests", "skip repo/junk.yaml", "skip repo/values.yaml", "syntax repo/broken.yaml:1",
		}},
		{"what a walk leaves out is read when named", []string{"repo", "repo/.hidden", "repo/tests", "repo/notes.txt", "repo/junk.yaml"}, []string{
			"a in repo/a/deep/A.YML", "b in repo/b.yaml", "c in repo/c.json",
			"hidden in repo/.hidden/h.yaml", "fixture in repo/tests/fixture.yaml", "notes in repo/notes.txt",
			"skip repo/values.yaml", "skip repo/tests/kyverno-test.yaml", "syntax repo/broken.yaml:1", "syntax repo/junk.yaml:1",
		}},
		{"overlapping paths", []string{"repo/a", "repo/a/deep/A.YML", "repo/a/deep"}, []string{"a in repo/a/deep/A.YML"}},
		{"a missing path hides nothing", []string{"nowhere", "-"}, []string{"piped in <stdin>", "input nowhere"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			for _, workers := range []int{1, 4} {
				result := Load(tt.paths, Options{Files: FromFS(repository()), Stdin: strings.NewReader(pod("piped")), Workers: workers})
				if diff := cmp.Diff(tt.want, describe(result)); diff != "" {
					t.Errorf("%d workers, -want +got:\n%s", workers, diff)
				}
			}
		})
	}
}

func TestLoaderReadsOnce(t *testing.T) {
	l := New(Options{Files: FromFS(repository()), Stdin: strings.NewReader(pod("piped"))})
	first, second := l.Load([]string{"-", "repo/a"}), l.Load([]string{"-", "repo/a/deep"})
	if len(first.Objects) != 2 || !slices.Equal(first.Objects, second.Objects) {
		t.Errorf("got %v, then %v; want the same two objects", first.Objects, second.Objects)
	}
}

func TestLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", fstest.MapFS{
		"repo/z.yaml": {Data: []byte(pod("z"))}, "outside/o.yaml": {Data: []byte(pod("o"))},
	}); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"loop": ".", "again.yaml": "z.yaml", "out": "../outside", "dead.yaml": "gone"} {
		if err := os.Symlink(target, "repo/"+link); err != nil {
			t.Skip(err)
		}
	}
	want := []string{"z in repo/z.yaml", "o in repo/out/o.yaml", "input repo/dead.yaml"}
	if diff := cmp.Diff(want, describe(Load([]string{"repo"}, Options{}))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
