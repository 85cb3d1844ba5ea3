package typed_test

import (
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/typed"
	"github.com/kpol-dev/kpol/internal/value"
)

// TestAgreesWithJSON fills every served kind at random, and then spoils its tree in one place.
func TestAgreesWithJSON(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, random, scheme.Codecs).NilChance(0.3)
	oddities := []any{nil, "", "a", "1Gi", "YQ==", int64(1), int64(1) << 40, 0.5, true, []any{}, []any{nil}, map[string]any{}, map[string]any{"a": "b"}}
	fits := map[bool]int{}
	for _, gvk := range kube.Latest().Served() {
		for range 5 {
			object, err := scheme.Scheme.New(gvk)
			if err != nil {
				break // it is Kyverno's
			}
			filler.Fill(object)
			object.(metav1.Object).SetManagedFields(nil) // random bytes are no JSON
			data, err := json.Marshal(object)
			var tree map[string]any
			if err != nil || kubejson.Unmarshal(data, &tree) != nil {
				t.Fatalf("%s: %v", gvk, err)
			}
			if diff := cmp.Diff(tree, typed.Tree(object, nil)); diff != "" {
				t.Fatalf("%s, -JSON +Tree:\n%s", gvk, diff)
			}
			if !readsAsJSON(t, tree, object) {
				t.Fatalf("%s does not fit its own type: %s", gvk, data)
			}
			for paths, try := pathsOf(tree), 0; try < 5; try++ {
				path := paths[random.Intn(len(paths))]
				spoilt := value.With(tree, oddities[random.Intn(len(oddities))], path...)
				fits[readsAsJSON(t, spoilt, object)]++
				writesAlike(t, object, tree, spoilt, value.Without(tree, path...), value.With(tree, nil, path.Field("more")...))
			}
		}
	}
	if fits[true] < 100 || fits[false] < 100 {
		t.Errorf("%d trees fit and %d did not, which is too few", fits[true], fits[false])
	}
}

// writesAlike wants the same tree, whatever it may share parts with.
func writesAlike(t *testing.T, object any, want map[string]any, likes ...map[string]any) {
	t.Helper()
	for _, like := range likes {
		if got := typed.Tree(object, like); !reflect.DeepEqual(got, want) {
			t.Fatalf("%T, -JSON +Tree beside another:\n%s", object, cmp.Diff(want, got))
		}
	}
}

// readsAsJSON wants a tree that fits to be read as JSON is. One that does not only costs time, since JSON is asked then.
func readsAsJSON(t *testing.T, tree map[string]any, like any) (fits bool) {
	t.Helper()
	want, got := reflect.New(reflect.TypeOf(like).Elem()).Interface(), reflect.New(reflect.TypeOf(like).Elem()).Interface()
	unknown, err := strictjson.UnmarshalStrict([]byte(value.JSON(tree)), want)
	if fits = typed.Read(tree, got); fits && (err != nil || len(unknown) > 0 || !equality.Semantic.DeepEqual(want, got)) {
		t.Fatalf("%T fits, but JSON says %v %v, or reads it otherwise:\n%s", like, err, unknown, value.JSON(tree))
	}
	return fits
}

func pathsOf(node any, above ...string) (paths []value.Path) {
	for _, key := range value.Keys(value.MapAt(node)) {
		path := value.Path(above).Field(key)
		paths = append(append(paths, path), pathsOf(value.MapAt(node)[key], path...)...)
	}
	for i, item := range value.ListAt(node) {
		path := value.Path(above).Index(i)
		paths = append(append(paths, path), pathsOf(item, path...)...)
	}
	return paths
}

func TestTreeSharesWhatIsEqual(t *testing.T) {
	like := map[string]any{"name": "a", "resources": map[string]any{"limits": map[string]any{"cpu": "1"}}}
	container := typed.As[corev1.Container](like)
	container.Name = "b"
	if got := typed.Tree(container, like); got["name"] != "b" || !value.Same(value.MapAt(got, "resources"), value.MapAt(like, "resources")) {
		t.Errorf("got %v, or its resources are a copy", got)
	}
}

func TestAsTakesWhatFits(t *testing.T) {
	got := typed.As[corev1.Container](map[string]any{"name": "a", "colour": "red", "image": int64(1), "stdin": true})
	if want := (&corev1.Container{Name: "a", Stdin: true}); !cmp.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHasHugeExponent(t *testing.T) {
	for text, want := range map[string]bool{
		"1e9": false, "1E-999": false, "1e0009": false, "12Ei": false, "node1000": false, "": false,
		"1e1000": true, "-1.5E-999999999": true, "1e+99999": true,
	} {
		if got := typed.HasHugeExponent(text); got != want {
			t.Errorf("HasHugeExponent(%q) = %t, want %t", text, got, want)
		}
	}
}
