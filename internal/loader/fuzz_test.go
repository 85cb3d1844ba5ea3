package loader

import (
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v2"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

func addSeeds(f *testing.F) {
	f.Helper()
	for _, seed := range []string{
		"---\n# a\n---  # b\n\n" + pod("a") + "...\n---\nnull\n--- " + jsonPod("b"),
		"%YAML 1.1\n---\ntext: |\n  ---\n  kind: Pod\n",
		"\ufeffa: 1\r\n---\r\nb: [1, {c: 'd'}]\r\n",
		jsonPod("a") + jsonPod("b") + "\n{\"kind\": [}\n" + jsonPod("c"),
		"base: &b\n  name: x\nitems:\n- <<: *b\n  k: \"v\" # note\n- *b\n-   name: y\n    l:\n    - --flag=1\n",
		"apiVersion: v1\nkind: List\nitems:\n- " + jsonPod("a") + "\n- kind: Pod\n",
		"a:\n- name: 'x'\n  b: {}\n- c\nd:\n  # note\n  e:   1 # note\n",
	} {
		f.Add(seed)
	}
}

// plainLines is true for text whose only line breaks are LF and CRLF.
func plainLines(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\u0085\u2028\u2029")
}

// streamTrees reads text as one YAML stream, without the splitter.
func streamTrees(text string) (trees []any, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var parsed any
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return trees, nil
		} else if err != nil {
			return nil, err
		}
		tree, err := toTree(parsed)
		if err != nil {
			return nil, err
		}
		if tree != nil {
			trees = append(trees, tree)
		}
	}
}

// FuzzSplit checks that each document starts on the line that it names, and that none is lost or changed in silence.
func FuzzSplit(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		Parse("f", []byte(text)).Diagnostics.Sorted() // whatever the text, this must not panic
		if !plainLines(text) {
			return
		}
		lines, isJSON := strings.Split(text, "\n"), false
		for _, document := range split("f", []byte(text)) {
			isJSON = isJSON || document.json
			if first, _, _ := strings.Cut(document.text, "\n"); !strings.Contains(lines[document.origin.Line-1], first) {
				t.Fatalf("%q does not start on line %d of %q", document.text, document.origin.Line, text)
			}
		}
		// JSON has its own parser. Like kubectl, and unlike YAML, the splitter takes ---# for a marker; and joined files keep their marks.
		if isJSON || strings.Contains(text, "---#") || strings.Contains(text, "...#") || strings.Contains(text, "\ufeff") {
			return
		}
		documents, problems := ParseDocuments("f", []byte(text))
		want, err := streamTrees(text)
		if err != nil || problems.HasErrors() {
			return
		}
		var got []any
		for _, document := range documents {
			got = append(got, document.Tree)
		}
		if !value.Equal(got, want) {
			t.Errorf("%q splits into %s, but as a stream it is %s", text, value.JSON(got), value.JSON(want))
		}
	})
}

// FuzzLocate checks that each field is located on a line of the file, and is quoted as it stands there.
func FuzzLocate(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := ParseDocuments("f", []byte(text))
		lines, budget := strings.Split(text, "\n"), 1000 // aliases multiply the fields
		var visit func(at diag.Pos, node any)
		visit = func(at diag.Pos, node any) {
			if budget--; budget < 0 {
				return
			}
			found := at.Locate()
			if plainLines(text) && (found.Line < at.Source.Line || found.Line > len(lines) || !strings.Contains(lines[found.Line-1], found.Text)) {
				t.Fatalf("%s of %q is at line %d, %q", at.Path, text, found.Line, found.Text)
			}
			for key, child := range value.MapAt(node) {
				visit(at.Field(key), child)
			}
			for i, item := range value.ListAt(node) {
				visit(at.Field(strconv.Itoa(i)), item)
			}
		}
		for _, document := range documents {
			visit(diag.Pos{Source: document.Source}, document.Tree)
		}
	})
}
