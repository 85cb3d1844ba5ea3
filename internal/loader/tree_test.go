package loader

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// yamlNode draws flow YAML out of the scalars on which readers disagree.
func yamlNode(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
	case depth > 0 && kind == 0:
		items := make([]string, rapid.IntRange(0, 4).Draw(t, "items"))
		for i := range items {
			items[i] = yamlNode(t, depth-1)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case depth > 0 && kind <= 2:
		var fields []string
		keys := rapid.SampledFrom([]string{"a", "b", "on", "n", "1", "0x10", "1.5", "2024-01-15", `"q"`, "~"})
		for _, key := range rapid.SliceOfN(keys, 0, 4).Draw(t, "keys") {
			fields = append(fields, key+": "+yamlNode(t, depth-1))
		}
		if rapid.Bool().Draw(t, "merge") {
			fields = append(fields, "<<: *base")
		}
		return "{" + strings.Join(rapid.Permutation(fields).Draw(t, "order"), ", ") + "}"
	case kind == 3:
		return fmt.Sprint(rapid.Float64().Draw(t, "number"))
	}
	return rapid.SampledFrom([]string{
		"yes", "No", "y", "off", "~", "null", `""`, "'yes'", "0644", "0o17", "089", "0x1F", "0b11", "1_000", "+1", "1e3", "1.0", "-0.0",
		"1e21", ".5", ".inf", "9007199254740993", "9223372036854775807", "18446744073709551615", "1234567890123456789.0",
		"2024-01-15", "'12:30:45'", "!!timestamp 2024-01-15", "!!binary /w==", "!!str 1", "!!float 1", "!custom x", `"\u00e9\t"`, "*base",
	}).Draw(t, "scalar")
}

func TestTreesAreThoseThatKubectlSends(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := []byte("base: &base {a: 1, c: [x]}\nfirst: " + yamlNode(t, 3) + "\nsecond: " + yamlNode(t, 3))
		documents, problems := ParseDocuments("f", text)

		var want any
		asJSON, err := yaml.YAMLToJSON(text)
		if err == nil {
			err = json.UnmarshalCaseSensitivePreserveInts(asJSON, &want)
		}
		if (err != nil) != problems.HasErrors() {
			t.Fatalf("%s\ngave %v, want %v", text, problems, err)
		}
		if err == nil && !reflect.DeepEqual(documents[0].Tree, want) {
			t.Fatalf("%s\ngave %#v\nwant %#v", text, documents[0].Tree, want)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	var text []byte
	for i := range 1000 {
		text = fmt.Appendf(text, `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
  namespace: team-%[2]d
  labels:
    app: app-%[1]d
spec:
  replicas: 2
  selector:
    matchLabels:
      app: app-%[1]d
  template:
    metadata:
      labels:
        app: app-%[1]d
    spec:
      containers:
        - name: app
          image: registry.example/team-%[2]d/app:1.%[1]d
          ports:
            - containerPort: 8080
          resources:
            limits: {cpu: 500m, memory: 256Mi}
          securityContext:
            runAsNonRoot: true
`, i, i%20)
	}
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		if got := len(Parse("f", text).Objects); got != 1000 {
			b.Fatalf("got %d objects", got)
		}
	}
}
