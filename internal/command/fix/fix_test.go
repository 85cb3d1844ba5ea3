package fix

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/input"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/value"
)

// drawPod writes a Pod in many styles. The lines that a drawn policy may touch hold the word "loose".
func drawPod(t *rapid.T, name string) string {
	pick := func(forms ...string) string { return rapid.SampledFrom(forms).Draw(t, "form") }
	text := "apiVersion: v1\nkind: Pod\nmetadata:\n  name: " + name + pick("\n", "   # é\n\n") +
		pick("", "  labels: # loose\n", "  labels: {} # loose\n", "  labels: {app: 'x'} # loose\n", "  labels:\n    # above\n    app: \"x\"\n    team: loose\n") +
		pick("", "  annotations:\n    note: >-\n      folded\n      text\n") + "spec:\n"
	dash := pick("  - ", "    - ", "  -   ")
	margin := strings.Repeat(" ", len(dash))
	text += pick("", "  tolerations:\n"+dash+"{key: own, operator: Exists}\n") + "  containers:\n"
	parts := []string{text}
	for i := range rapid.IntRange(1, 3).Draw(t, "containers") {
		parts = append(parts, pick("", "\n", "  # a container\n")+fmt.Sprintf("%sname: c%d\n", dash, i)+margin+pick("image: loose:1\n", "image: 'loose:1' # pinned\n")+
			pick("", margin+"stdin: yes # loose\n", margin+"ports: [{containerPort: 80}]\n", margin+"resources:\n"+margin+"  limits: {cpu: 0.5}\n"))
	}
	return strings.Join(parts, "")
}

func drawPolicy(t *rapid.T) string {
	text := value.JSON(rapid.SampledFrom([]string{"a", "no", "1e3", "x: y", "#", "", " é ", "two\nlines\n", "'\"", "\n", "null"}).Draw(t, "text"))
	mutations := []string{
		`patchStrategicMerge: {metadata: {labels: {team: ` + text + `}}}`,
		`patchStrategicMerge: {metadata: {annotations: {+(owner): ` + text + `}}}`,
		`patchStrategicMerge: {spec: {containers: [{(name): c1, image: "other:2", args: [` + text + `]}]}}`,
		`patchStrategicMerge: {spec: {containers: [{name: sidecar, image: "side:1"}]}}`,
		`patchStrategicMerge: {spec: {containers: [{(imagePullPolicy): IfNotPresent, (name): "c*", stdin: null, tty: true}]}}`,
		`foreach: [{list: request.object.spec.containers, patchStrategicMerge: {spec: {containers: [{name: "{{ element.name }}", resources: {requests: {memory: 1Gi}}}]}}}]`,
		`patchesJson6902: '[{"op": "replace", "path": "/spec/dnsPolicy", "value": "Default"}]'`,
	}
	var rules []string
	for i, mutation := range mutations {
		if rapid.Bool().Draw(t, "used") {
			rules = append(rules, fmt.Sprintf("  - {name: r%d, match: {any: [{resources: {kinds: [Pod]}}]}, mutate: {%s}}\n", i, mutation))
		}
	}
	return "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: p}\nspec:\n  rules:\n" + strings.Join(rules, "")
}

// content returns an object without server fields, and with its containers in one order.
func content(o *kube.Object) map[string]any {
	containers := slices.SortedFunc(slices.Values(value.ListAt(o.Tree(), "spec", "containers")), func(a, b any) int {
		return strings.Compare(value.StringAt(a, "name"), value.StringAt(b, "name"))
	})
	return value.With(o.Content(), containers, "spec", "containers")
}

func TestFixedFileIsTheMutatedObject(t *testing.T) {
	name := filepath.Join(t.TempDir(), "pods.yaml")
	rapid.Check(t, func(t *rapid.T) {
		policies := loader.Parse("policy", []byte(drawPolicy(t))).Objects
		fix := func(text string) (*Result, []*kube.Object) {
			if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			manifests := loader.Parse(name, []byte(text)).Objects
			return plan([]*input.Cluster{{Policies: policies, Manifests: manifests}}, false), manifests
		}
		before := rapid.SampledFrom([]string{"", byteOrderMark, "# head\n---\n"}).Draw(t, "head") + drawPod(t, "a") + "--- # next\n" + drawPod(t, "b")
		before = strings.ReplaceAll(before, "\n", rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "newline"))
		first, written := fix(before)
		if first.Left+len(first.Problems) > 0 {
			t.Fatalf("not fixed: %v\n%s", first.Problems, before)
		}
		after := before
		for _, file := range first.Files {
			after = file.after
		}
		second, fixed := fix(after)
		if len(second.Files)+second.Left > 0 {
			t.Fatalf("a second run is not idle on\n%s", after)
		}

		mutated, stored := (&input.Cluster{Policies: policies}).Start(new(diag.List)).Apply(written), cluster.New(cluster.Options{}).Apply(fixed)
		for i := range mutated {
			if got, want := content(stored[i].Object), content(mutated[i].Object); !value.Equal(got, want) {
				t.Fatalf("without policies the fixed file gives\n%s\nwant\n%s\n%s", value.JSON(got), value.JSON(want), after)
			}
		}
		checkLines(t, before, after)
	})
}

// checkLines wants every line that no rule touches unchanged and in order, and no API default.
func checkLines(t *rapid.T, before, after string) {
	rest := slices.Collect(strings.Lines(after))
	for line := range strings.Lines(before) {
		if i := slices.Index(rest, line); !strings.Contains(line, "loose") {
			if i < 0 {
				t.Fatalf("the line %q changed or moved in\n%s", line, after)
			}
			rest = rest[i+1:]
		}
	}
	for _, field := range []string{"namespace", "uid", "imagePullPolicy", "terminationMessagePath", "protocol", "not-ready"} {
		if strings.Contains(after, field) {
			t.Fatalf("the default %s was written to\n%s", field, after)
		}
	}
}
