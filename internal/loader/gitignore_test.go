package loader

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// TestGitIgnore holds the walk against `git check-ignore`.
func TestGitIgnore(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	names := []string{
		"a.yaml", "b.yaml", "ab.json", "#c.yaml", "!d.yaml", "{a,b}.yaml", "e f.yaml", "é.yaml", "out/a.yaml", "out/keep.yaml",
		"app/a.yaml", "app/b.yaml", "app/out/b.yaml", "app/x/y/a.yaml", "app/x/x/z/b.yaml", "dir.yaml/c.json", "end /a.yaml",
	}
	files := fstest.MapFS{}
	for _, name := range names {
		files[name] = &fstest.MapFile{}
	}
	t.Chdir(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	if err := os.CopyFS(".", files); err != nil {
		t.Skip(err) // the file system lacks one of the names
	}
	if out, err := exec.Command("git", "init", "--quiet").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, tt := range []struct {
		top, app, exclude string
		differs           []string // the files on which the walk is known to disagree with git
	}{
		{top: "a.yaml"},
		{top: "/a.yaml"},
		{top: "*.json"},
		{top: "?.yaml", differs: []string{"é.yaml"}}, // git counts bytes
		{top: "out"},
		{top: "/out/"},
		{top: "*.yaml/"},
		{top: "app/*.yaml"},
		{top: "app/out"},
		{top: "**/out/*.yaml"},
		{top: "app/**"},
		{top: "app/**/a.yaml"},
		{top: "**/x/z"},
		{top: "a**.json"},
		{top: "[ab].yaml"},
		{top: "[!a-b]*.yaml"},
		{top: "[a.yaml"},
		{top: "{a,b}.yaml"},
		{top: "#c.yaml\n\n!\n/\n"},
		{top: "\\#c.yaml\n\\!d.yaml"},
		{top: "e f.yaml  \nend\\ "},
		{top: "\ufeffa.yaml\r\nb.yaml\r\n"},
		{top: "*.yaml\n!a.yaml"},
		{top: "out/*\n!out/keep.yaml"},
		{top: "out/\n!out/keep.yaml"},
		{top: "/*\n!/app"},
		{top: "a.yaml", app: "!/a.yaml\nout/"},
		{top: "!b.yaml", exclude: "b.yaml\na.yaml"},
		{top: "out/**\n!out/keep.yaml", differs: []string{"out/keep.yaml"}}, // the folder is skipped as a whole
		{top: "keep.yaml\n!out/", differs: []string{"out/keep.yaml"}},       // a folder that is taken back brings all its files
	} {
		for name, text := range map[string]string{".gitignore": tt.top, "app/.gitignore": tt.app, ".git/info/exclude": tt.exclude} {
			if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		check := exec.Command("git", "check-ignore", "--stdin", "-z")
		check.Stdin = strings.NewReader(strings.Join(names, "\x00"))
		out, err := check.Output()
		if err != nil && check.ProcessState.ExitCode() != 1 { // 1 says that nothing is ignored
			t.Fatal(err)
		}
		walked, _ := New(Options{}).Walk([]string{"."}, Filter{GitIgnore: true})
		for _, name := range names {
			got := !slices.ContainsFunc(walked, func(in Input) bool { return filepath.ToSlash(in.Path) == name })
			byGit := slices.Contains(strings.Split(string(out), "\x00"), name)
			if want := byGit != slices.Contains(tt.differs, name); got != want {
				t.Errorf("under %q, %s is ignored: %v, want %v", tt, name, got, want)
			}
		}
	}
}
