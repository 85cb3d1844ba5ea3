package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/engine/policydoc"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
)

func BenchmarkDecode(b *testing.B) {
	manifests, _ := writeDocs(b, fleet(1000)...)
	for b.Loop() {
		loader.Load([]string{manifests}, loader.Options{})
	}
}

func BenchmarkEngine(b *testing.B) {
	dir, _ := writeDocs(b, fleet(1000)...)
	policies, manifests := loader.Load([]string{examplePolicies}, loader.Options{}), loader.Load([]string{dir}, loader.Options{})
	for b.Loop() {
		c := cluster.New(cluster.Options{})
		c.Install(policies.Objects)
		c.Apply(manifests.Objects)
	}
}

func BenchmarkListPerObject(b *testing.B) {
	policy, _ := writeDocs(b, uniqueHosts)
	manifests, _ := writeDocs(b, fleet(1000)...)
	for b.Loop() {
		mustRun(b, exitViolation, io.Discard, "apply", "-p", policy, "-r", manifests, "-o", "json")
	}
}

// BenchmarkPlan edits one generate rule, beside one apply of the same namespaces.
func BenchmarkPlan(b *testing.B) {
	const before, after = "../../examples/plan/before/isolate-namespaces.yaml", "../../examples/plan/policies/isolate-namespaces.yaml"
	for _, n := range []int{1000, 10_000} {
		docs := make([]string, n)
		for i := range docs {
			docs[i] = namespace(fmt.Sprint("team-", i))
		}
		manifests, _ := writeDocs(b, docs...)
		for _, command := range [][]string{{"apply"}, {"plan", "--from-policies", before}} {
			b.Run(fmt.Sprint(command[0], "/", n), func(b *testing.B) {
				for b.Loop() {
					mustRun(b, exitClean, io.Discard, append(command, "-p", after, "-r", manifests)...)
				}
			})
		}
	}
}

// corpus returns the tests of the corpus's sets whose names start with prefix.
func corpus(b *testing.B, prefix string) (root string, tests []string) {
	b.Helper()
	root = "../../../shared/corpus"
	index, err := os.ReadFile(filepath.Join(root, "index.tsv"))
	if err != nil {
		b.Skip("the corpus is not beside the checkout")
	}
	for line := range strings.Lines(string(index)) {
		if fields := strings.Split(line, "\t"); strings.HasPrefix(fields[0], prefix) {
			tests = append(tests, filepath.Join(root, fields[1]))
		}
	}
	return root, tests
}

// BenchmarkLibrary judges 1,000 objects by every policy of Kyverno's policy library at once.
func BenchmarkLibrary(b *testing.B) {
	root, _ := corpus(b, "")
	dir, _ := writeDocs(b, fleet(1000)...)
	policies := kube.Filter(loader.Load([]string{filepath.Join(root, "policies")}, loader.Options{}).Objects, policydoc.IsPolicy)
	manifests := loader.Load([]string{dir}, loader.Options{}).Objects
	for b.Loop() {
		c := cluster.New(cluster.Options{Client: apiserver.Client{User: &rule.User{Name: "kpol"}}})
		c.Install(policies)
		c.Apply(manifests)
		b.ReportMetric(float64(len(c.Policies())), "policies")
	}
}

// BenchmarkChainsaw replays the whole Chainsaw corpus in one call, beside ten suites through the Kyverno CLI.
func BenchmarkChainsaw(b *testing.B) {
	_, tests := corpus(b, "chainsaw")
	_, suites := corpus(b, "suites-classic")
	b.Run("kpol", func(b *testing.B) {
		for b.Loop() {
			mustRun(b, exitViolation, io.Discard, append([]string{"test"}, tests...)...)
		}
	})
	b.Run("kyverno", func(b *testing.B) {
		if _, err := exec.LookPath("kyverno"); err != nil {
			b.Skip("the Kyverno CLI is not installed")
		}
		for b.Loop() {
			for _, suite := range suites[len(suites)-10:] {
				if out, err := exec.Command("kyverno", "test", filepath.Dir(suite)).CombinedOutput(); err != nil {
					b.Fatalf("%s: %v\n%s", suite, err, out)
				}
			}
		}
	})
}
