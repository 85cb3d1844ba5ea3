package match

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func FuzzParseKind(f *testing.F) {
	for _, seed := range []string{"", "Pod", "Pod/exec", "v1/Pod.status", "*/*", "a.io/*/K", "apps/v1/Deployment/scale", "/", "a/b/c/d/e", "v1/", ".", `P?d\`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		k := ParseKind(text)
		spellings := map[string]bool{}
		for _, head := range []string{"", k.Version + "/", k.Group + "/" + k.Version + "/"} {
			for _, tail := range []string{"/" + k.Subresource, "." + k.Subresource, k.Subresource} {
				spellings[head+k.Kind+tail] = true
			}
		}
		if !spellings[text] {
			t.Errorf("ParseKind(%q) = %+v, which does not spell it", text, k)
		}
		if again := ParseKind(k.Group + "/" + k.Version + "/" + k.Kind + "/" + k.Subresource); again != k && !strings.Contains(k.Subresource, ".") {
			t.Errorf("ParseKind(%q) = %+v, but written in full it is %+v", text, k, again)
		}
		if !k.Selects(schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}, k.Subresource) {
			t.Errorf("%+v does not select what it spells", k)
		}
	})
}
