package loader

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// readsAsKubectl holds a block tree against kubectl's reading, and reports whether there was one.
func readsAsKubectl(t *testing.T, text string) bool {
	t.Helper()
	got := blockTree(text)
	if got == nil {
		return false
	}
	var want map[string]any
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &want)
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q is read as %#v, and by kubectl as %#v, %v", text, got, want, err)
	}
	return true
}

func TestBlockTree(t *testing.T) {
	for text, want := range map[string]bool{
		"a:\n- name: 'x'\n  b: {}\n- c\nd: # note\n  # note\n  e:   1 # note\r\n": true,
		"a:\nb: 0644\nc: yes\nd: [1, {e: f}]\ng: \"\\t\"\nh: 500m\n":              true,
		"a: >-\n  b\n  # c\n    d\n\ne:\n- f: |\n    g\n  h: 1\n":                 true,
		"a: |\n  b\n\n  c\n":                    false,
		"a: one\n  two\n":                       false,
		"a:\n- one\n two\n":                     false,
		"a:\n  text\n":                          false,
		"a: |\nb: 1\n":                          false,
		"a: \"one\nb: two\"\n":                  false,
		"a: &x\nb: *x\n":                        false,
		"a: 1\na: 2\n":                          false,
		"a: b: c\n":                             false,
		"a: 1\n- b\n":                           false,
		"a:\n    b: 1\n  c: 2\n":                false,
		"on: 1\n":                               false,
		"- a\n":                                 false,
		strings.Repeat("k", 2000) + ": 1":       false,
		"a: " + strings.Repeat("[", 2000) + "]": false,
	} {
		if got := readsAsKubectl(t, text); got != want {
			t.Errorf("%q: read by indentation is %v, want %v", text, got, want)
		}
	}
}

func TestBlockTreeAgreesWithKubectl(t *testing.T) {
	const documents = 50_000
	random, read := rand.New(rand.NewPCG(2, 2)), 0
	for range documents {
		if readsAsKubectl(t, randomBlock(random, 0, 3)) {
			read++
		}
	}
	if read < documents/10 {
		t.Errorf("only %d of %d documents were read by indentation", read, documents)
	}
}

func FuzzBlockTree(f *testing.F) {
	addSeeds(f)
	random := rand.New(rand.NewPCG(3, 3))
	for range 50 {
		f.Add(randomBlock(random, 0, 2))
	}
	f.Fuzz(func(t *testing.T, text string) { readsAsKubectl(t, text) })
}
