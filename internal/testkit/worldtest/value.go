package worldtest

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Value reads one YAML value of any type.
func Value(tb testing.TB, text string) any {
	tb.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	var v any
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	return v
}
