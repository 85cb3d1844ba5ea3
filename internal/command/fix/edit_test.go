package fix

import (
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

func treeOf(t *testing.T, text string) any {
	t.Helper()
	documents, problems := loader.ParseDocuments("", []byte(text))
	if len(documents) != 1 || problems.HasErrors() {
		t.Fatalf("%q is not one document: %v", text, problems)
	}
	return documents[0].Tree
}

type editCase struct{ name, before, after string }

func edits() []editCase {
	return []editCase{
		{"quotes and comments stay", "a: 'x'  # é\nb: \"y\"\né: z\n", "a: 'it''s'  # é\nb: \"w\"\né: v\n"},
		{"what YAML 1.1 misreads is quoted", "a: x\nb: x\n", "a: \"yes\"\nb: \"010\"\n"},
		{"keys are added inside out", "a:\n    b: 1 # c\n# foot\n", "a:\n    b: 1 # c\n    c: 2\nd:\n    e: 3\n# foot\n"},
		{"no final line break", "a: 1", "a: 1\nb: 2"},
		{"a key is removed", "a: 1\n# stays\nb:\n  c: 2\nd: 3\n", "a: 1\n# stays\nd: 3\n"},
		{"the key after a dash is removed", "l:\n- a: 1\n  b: 2\n", "l:\n-\n  b: 2\n"},
		{"nothing becomes a map", "a: # c\nb: {} # d\nc: null\n", "a: # c\n  x: 1\nb: # d\n  z: 1\nc:\n  - 1\n"},
		{"a map is emptied", "a:\n  b: 1\nc: 1\n", "a: {}\nc: 1\n"},
		{"after a block of text", "a:\n  b: |\n    # x\n\n    y\n\nc: 1\n", "a:\n  b: |\n    # x\n\n    y\n  d: 1\n\nc: 1\n"},
		{"a block of text changes", "a: |\n  x\nb: 1\n", "a: |\n  x\n  y\nb: 1\n"},
		{"after a folded scalar", "a: x\n  y\n", "a: x\n  y\nb: 1\n"},
		{"items move with their comments", "l:\n# A\n- name: a\n# B\n- name: b # b\n", "l:\n# B\n- name: b # b\n  x: 1\n- name: c\n  l:\n  - 1\n# A\n- name: a\n"},
		{"flow", "a: { b: 1,  c: [x, 'z'] } # c\n", "a: { b: 2,  c: [w, x, 'z'], d: {e: 'f,g'} } # c\n"},
		{"flow loses members", "a: {b: 1, c: 2, d: 3}\n", "a: {c: 2}\n"},
		{"flow over lines", "a: [\n  b, # b\n  c # c\n]\n", "a: [\n  b, # b\n  c, # c\n  d\n]\n"},
		{"JSON", "{\n\t\"a\": {\n\t\t\"b\": \"\\\"\"\n\t}\n}\n", "{\n\t\"a\": {\n\t\t\"b\": \"\\\"\",\n\t\t\"c\": [\n\t\t\t\"<\"\n\t\t]\n\t}\n}\n"},
		{"an alias is written out", "a: &x\n  b: 1\nc: *x\n", "a: &x\n  b: 1\nc:\n  b: 1\n  d: 2\n"},
		{"all users of an anchor change alike", "a: &x\n  b: 1\nc: *x\n", "a: &x\n  b: 2\nc: *x\n"},
		{"a merged key is overridden", "a: &x {b: 1}\nc:\n  <<: *x\n", "a: &x {b: 1}\nc:\n  <<: *x\n  b: 2\n"},
		{"the last duplicate counts", "a: 1\na: 2\n", "a: 1\na: 3\n"},
		{"a value right after its anchor", "z: 1\na: &x:c\n---\n", "z: 1\n---\n"},
		{"a byte-order mark", "\ufeffa: 1\n", "\ufeffa: 2\n"},
	}
}

func TestEditDocument(t *testing.T) {
	for _, tt := range edits() {
		for _, newline := range []string{"\n", "\r\n"} {
			t.Run(tt.name, func(t *testing.T) {
				before, want := strings.ReplaceAll(tt.before, "\n", newline), strings.ReplaceAll(tt.after, "\n", newline)
				if got, err := editDocument(before, treeOf(t, before), treeOf(t, want), newline); got != want {
					t.Errorf("editDocument(%q) = %q, %v, want %q", before, got, err, want)
				}
			})
		}
	}
}

func TestEditDocumentRefuses(t *testing.T) {
	for _, tt := range []struct{ name, before, wanted, reason string }{
		{"another user of the anchor", "a: &x {b: 1}\nc: *x\n", "{a: {b: 2}, c: {b: 1}}", "anchor &x"},
		{"removing a merged key", "a: &x {b: 1}\nc: {<<: *x, d: 1}\n", "{a: {b: 1}, c: {d: 1}}", "cannot edit"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := editDocument(tt.before, treeOf(t, tt.before), treeOf(t, tt.wanted), "\n")
			if err == nil || !strings.Contains(err.Error(), tt.reason) {
				t.Errorf("editDocument(%q) = %q, %v, want an error with %q", tt.before, got, err, tt.reason)
			}
		})
	}
}

// FuzzEditDocument checks that an edit is refused, or reads back as wanted and leaves the next document alone.
func FuzzEditDocument(f *testing.F) {
	for _, tt := range edits() {
		f.Add(tt.before, tt.after)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		trees := func(text string) (trees []any) {
			documents, problems := loader.ParseDocuments("", []byte(text))
			for _, document := range documents {
				trees = append(trees, document.Tree)
			}
			if problems.HasErrors() {
				return nil
			}
			return trees
		}
		old, want := trees(before), trees(after)
		if !isLegible(before) || len(old) != 1 || len(want) != 1 {
			return
		}
		edited, err := editDocument(before, old[0], want[0], newlineOf(before))
		switch {
		case err != nil:
		case !value.Equal(trees(edited), want):
			t.Errorf("%q became %q, want it to read as %s", before, edited, value.JSON(want))
		case value.Equal(old, want) && edited != before:
			t.Errorf("%q became %q, though nothing changed", before, edited)
		case strings.HasSuffix(before, "\n") && !value.Equal(trees(edited+"---\nnext: 1\n"), append(want, map[string]any{"next": int64(1)})):
			t.Errorf("%q became %q, which runs into the next document", before, edited)
		}
	})
}
