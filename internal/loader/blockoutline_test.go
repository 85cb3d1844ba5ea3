package loader

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// agrees holds a block outline against the parser's, and reports whether there was one.
func agrees(t *testing.T, document *documentText) bool {
	t.Helper()
	if tree, _, _ := decode(document); tree == nil {
		return false // only what decodes is ever located
	}
	quick, nodes := blockOutline(document.text), document.nodes()
	if quick != nil && nodes != nil && !reflect.DeepEqual(quick, outline(document.text, nodes)) {
		t.Errorf("the outlines differ for %q", document.text)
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

// randomBlock writes a map or list in block style, with now and then a spelling that is not plain.
func randomBlock(random *rand.Rand, indent, depth int) string {
	pick := func(plain, odd []string) string {
		if random.IntN(12) == 0 {
			plain = odd
		}
		return plain[random.IntN(len(plain))]
	}
	key := func() string {
		return pick([]string{"a", "name", "b.c/d", "-g", "h", "i", "j", "=(k)", "l", "m", "1"}, []string{"'q'", "k k", "k ", "<<", "a:b", "a#", "? k", "&x k", "@", "...", "~", "k,", "on", "No", "0x1", "1.0", ",", "`k", "=", "k:"})
	}
	scalar := func() string {
		return pick([]string{"x", "'y'", `"z"`, "{}", "[]", "--f=1", "a b", "1 # note", "h://p"},
			[]string{
				"", "# note", "~", "[1]", "{a: 1}", "|", "&x v", "*x", "!!str 1", "'a' # 'b'", "x#y", "- x", "-", "a:", "''", "x ", "[] ", "\tx",
				"0", "007", "-1", "+1", "1_0", "1e3", "0o7", "0b1", ".5", ".inf", "-.Inf", ".NaN", "1.2.3", "5m", "99999999999999999999", "2001-1-2", "2001-12-14 21:59:43.10",
				"true", "TRUE", "tRue", "y", "Off", "null", "<<", "=", "a: b", "a : b", "a: # note", "a : # note", "@x", "`x", ",", "%x", "...", "---", "- # note", `"a\n"`, `"a`, `"a"b"`, "'a''b'", "[a,", "{a: 1, a: 2}",
			})
	}
	var text strings.Builder
	margin, list := strings.Repeat(" ", indent), random.IntN(3) == 0
	blockScalar := func(end string) string {
		lines := []string{pick([]string{"|", "|-", ">", ">-"}, []string{"|+", ">2", "|--", ">x", "| # note"}) + end}
		for range random.IntN(4) {
			lines = append(lines, pick([]string{"  a b\n", "  c: d \n", "    e\n", "  # f\n", "  - g\r\n"}, []string{"\n", " \n", "   \n", " h\n", " # i\n", "# j\n", "  k"}))
		}
		return strings.Join(lines, margin)
	}
	for range 1 + random.IntN(3) {
		text.WriteString(pick([]string{""}, []string{"\n", "# note\n", margin + "  # note\n", margin + " more\n", " "}))
		step, end := 1+random.IntN(4), pick([]string{"\n"}, []string{"\r\n", " \n", " # note\n"})
		switch nested := depth > 0 && random.IntN(2) == 0; {
		case list && nested:
			text.WriteString(margin + "-" + randomBlock(random, indent+1+step, depth-1)[indent+1:])
		case list:
			text.WriteString(margin + "- " + scalar() + end)
		case random.IntN(10) == 0:
			text.WriteString(margin + key() + ": " + blockScalar(end))
		case nested:
			text.WriteString(margin + key() + ":" + end + randomBlock(random, indent+step-1, depth-1))
		default:
			text.WriteString(margin + key() + ":" + strings.Repeat(" ", step) + scalar() + end)
		}
	}
	return text.String()
}

func TestBlockOutlineAgreesWithTheParser(t *testing.T) {
	const documents = 10_000
	random, read := rand.New(rand.NewPCG(1, 1)), 0
	for range documents {
		if agrees(t, &documentText{text: randomBlock(random, 0, 3)}) {
			read++
		}
	}
	if read < documents/5 {
		t.Errorf("only %d of %d documents were read by indentation", read, documents)
	}
}

func FuzzBlockOutline(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, document := range split("f", []byte(text)) {
			agrees(t, document)
		}
	})
}
