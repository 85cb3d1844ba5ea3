package loader

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// agrees holds a block outline against the parser's, and reports whether there was one.
func agrees(t *testing.T, document *documentText) bool {
	t.Helper()
	quick, nodes := blockOutline(document.text), document.nodes()
	if quick != nil && nodes != nil && !reflect.DeepEqual(quick, outline(document.text, nodes)) {
		t.Errorf("%s:%d: the outlines differ for\n%s", document.file, document.line, document.text)
	}
	return quick != nil
}

func TestBlockOutline(t *testing.T) {
	for text, want := range map[string]bool{
		"a:\n- name: 'x'\n  b: {}\n- c\nd:\n  # note\n  e:   1 # note\r\n": true,
		"a:\n    -   b: 1\n        name: x # note\n    - --flag=1\n":       true,
		"a: one\n  two\n":      false,
		"a:\n  text\n":         false,
		"a: |\n  b: 1\n":       false,
		"a: \"one\nb: two\"\n": false,
		"a: [1, 2]\n":          false,
		"a: &x\n  b: 1\n":      false,
		"a:\nb: 1\n":           false,
		"a:\n- 'k': 1\n":       false,
		"a:\n- k k: 1\n":       false,
		"a:\n- - 1\n":          false,
		"é: 1\n":               false,
	} {
		if got := agrees(t, &documentText{text: text}); got != want {
			t.Errorf("%q: read by indentation is %v, want %v", text, got, want)
		}
	}
}

// TestBlockOutlineOnFiles also reads the corpus, if that lies beside the checkout.
func TestBlockOutlineOnFiles(t *testing.T) {
	read := 0
	for _, root := range []string{"../../examples", "../../../shared/corpus/policies", "../../../shared/corpus/cases"} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path) // a folder has no documents
			for _, document := range split(path, data) {
				if agrees(t, document) {
					read++
				}
			}
			return nil
		})
	}
	if read == 0 {
		t.Error("no document was in block style")
	}
	t.Logf("%d documents", read)
}
