package apply

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/input"
)

// repository is files by their names, made by chance.
type repository struct {
	*rand.Rand
	files map[string]string
}

const (
	apps  = 8
	teams = 6
)

func (r repository) oneOf(choices ...string) string { return choices[r.IntN(len(choices))] }
func (r repository) team() string                   { return fmt.Sprint("team-", r.IntN(teams)) }

// object returns one that the policies of testdata judge or read, or that the API server reads.
func (r repository) object(name, namespace string) string {
	head := func(apiVersion, kind, name string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s%s}\n", apiVersion, kind, name, namespace)
	}
	pod := "{containers: [{name: c, image: 'a:" + r.oneOf("1", "latest") + "'}]" + r.oneOf("", "", ", serviceAccountName: robot", ", priorityClassName: high") + "}"
	deployment := head("apps/v1", "Deployment", name) + "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: " + pod + "}}\n"
	if r.IntN(2) == 0 {
		return r.oneOf(deployment, deployment, head("v1", "Pod", name)+"spec: "+pod+"\n")
	}
	return r.oneOf(
		head("networking.k8s.io/v1", "Ingress", name)+"spec: {rules: [host: "+r.oneOf("a", "b", "c")+".example]}\n",
		head("networking.k8s.io/v1", r.oneOf("Ingress", `"\x49ngress"`, "&k Ingress", ">-\n  Ingress"), name)+"spec: {rules: [host: a.example]}\n",
		head("v1", "Service", name)+"spec: {ports: [port: 80]}\n",
		head("v1", "Service", name)+"spec: {type: NodePort, ports: [{port: 80, nodePort: 3000"+r.oneOf("1", "2")+"}]}\n",
		head("v1", "ResourceQuota", name)+"spec: {hard: {pods: '"+r.oneOf("1", "2")+"'}}\n",
		head("v1", "Secret", name)+"stringData: {team: "+r.team()+"}\n",
		head("v1", "ServiceAccount", "robot")+"imagePullSecrets: [name: pull]\n",
		head("v1", "LimitRange", name)+"spec: {limits: [{type: Container, default: {cpu: 100m}}]}\n",
		"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rules, namespace: ops}\ndata: {services: '"+r.oneOf("yes", "no")+"'}\n",
		"apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: high}\nvalue: "+r.oneOf("1", "2000")+"\n",
		head("kyverno.io/v2", "PolicyException", name)+"spec: {exceptions: [{policyName: pods, ruleNames: ['*']}], match: {any: [resources: {namespaces: ["+r.team()+"]}]}}\n",
	)
}

// rewrite gives a file, which may be new, new content.
func (r repository) rewrite(file string) {
	name := strings.NewReplacer("/", "-", ".yaml", "").Replace(file)
	var text string
	switch filepath.Base(filepath.Dir(file)) {
	case "namespaces":
		text = fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {tier: %s}}\n", strings.TrimSuffix(filepath.Base(file), ".yaml"), r.oneOf("dev", "prod"))
	case "base", "plain":
		text = r.object(name, r.oneOf("", ", namespace: "+r.team(), ", namespace: "+r.team()))
	default:
		text = "resources: [../base]\n" + r.oneOf("", "", "namespace: "+r.team()+"\n", "namespace: "+r.team()+"\n", "commonAnnotations: {a: b}\n",
			"patches: [{target: {kind: Deployment|Pod}, patch: '[{op: add, path: /metadata/namespace, value: "+r.team()+"}]'}]\n",
			"namespace: ops\nconfigMapGenerator: [{name: rules, literals: [services=no], options: {disableNameSuffixHash: true}, behavior: create}]\n",
			fmt.Sprintf("namespace: team-x\nlabels: [pairs: {index: '%d'}]\nreplacements: [{source: {kind: Deployment, fieldPath: metadata.labels.index}, "+
				"targets: [{select: {kind: Deployment}, fieldPaths: [metadata.namespace], options: {delimiter: '-', index: 1}}]}]\n", r.IntN(teams)))
	}
	r.files[file] = text
}

func newRepository(seed uint64) repository {
	r := repository{rand.New(rand.NewPCG(seed, 0)), map[string]string{}}
	for i := range teams {
		r.rewrite(fmt.Sprintf("namespaces/team-%d.yaml", i))
	}
	r.rewrite("plain/a.yaml")
	for i := range apps {
		app := fmt.Sprint("app", i)
		r.files[app+"/base/kustomization.yaml"] = "resources: [a.yaml, b.yaml]\n"
		for _, file := range []string{"base/a.yaml", "base/b.yaml", "prod/kustomization.yaml", r.oneOf("prod", "prod", "dev") + "/kustomization.yaml"} {
			r.rewrite(app + "/" + file)
		}
	}
	return r
}

// edit rewrites, adds or deletes a file, and returns its name.
func (r repository) edit() string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(r.files)), func(name string) bool { return strings.HasSuffix(name, "base/kustomization.yaml") })
	file := r.oneOf(names...)
	switch r.IntN(8) {
	case 0:
		file = fmt.Sprintf("app%d/test/kustomization.yaml", r.IntN(apps))
	case 1:
		delete(r.files, file)
		return file
	}
	r.rewrite(file)
	return file
}

// commit records the files on disk, and then puts the repository's in their place.
func (r repository) commit(t *testing.T, edited ...string) {
	t.Helper()
	for _, args := range [][]string{{"init", "-q", "-b", "main"}, {"add", "-A"}, {"commit", "-q", "--allow-empty", "-m", "edit"}} {
		git := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"}, args...)...)
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %v: %v: %s", args, err, out)
		}
	}
	for _, name := range edited {
		text, exists := r.files[name]
		err := os.MkdirAll(filepath.Dir(name), 0o750)
		if err == nil && exists {
			err = os.WriteFile(name, []byte(text), 0o600)
		} else if err == nil {
			err = os.Remove(name)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// judgement is what a run says.
type judgement struct {
	// results holds those of each copy of an object, and warnings the server's.
	results  map[string][]string
	warnings []string
	spared   bool // a root was left unbuilt
}

func judge(t *testing.T, opts input.Options, commit *input.Commit) judgement {
	t.Helper()
	opts.Commit = commit
	run, err := Run(Options{Input: opts})
	if err != nil {
		t.Fatal(err)
	}
	j := judgement{results: map[string][]string{}}
	for _, review := range run.Reviews {
		lines := append([]string{}, j.results[nameOf(review)]...)
		for _, r := range review.Results {
			lines = append(lines, fmt.Sprint(r.Rule.ID(), " ", r.Derived(), " ", r.Status, " ", r.Message))
		}
		j.results[nameOf(review)] = lines
	}
	for _, review := range slices.Concat(run.Reviews, run.Bystanders) {
		for _, warning := range review.Warnings {
			j.warnings = append(j.warnings, nameOf(review)+": "+warning.Message)
		}
	}
	j.spared = slices.ContainsFunc(run.Notes, func(note string) bool { return strings.Contains(note, "other kustomization") })
	return j
}

// nameOf tells copies apart: a manifest's by its home, and a generated object's by its trigger's.
func nameOf(review *rule.Review) string {
	if o := review.Object; review.Trigger == nil || review.Author.Phase != rule.Generate {
		return fmt.Sprint(o, " in ", o.Home())
	}
	return fmt.Sprint(review.Object, " for ", review.Trigger, " in ", review.Trigger.Home())
}

func lacksRoom(lines []string) bool {
	return strings.Contains(strings.Join(lines, "\n"), "exceeded quota")
}

// disagreement is empty if a run for a commit says what a whole run does of the objects that it judges, and misses nothing new.
func disagreement(before, whole, got judgement) string {
	want := maps.Clone(whole.results)
	maps.DeleteFunc(want, func(object string, lines []string) bool {
		earlier := before.results[object]
		return got.results[object] == nil && earlier != nil && (slices.Equal(lines, earlier) || lacksRoom(earlier) && !lacksRoom(lines))
	})
	wanted := slices.DeleteFunc(slices.Clone(whole.warnings), func(warning string) bool {
		object, _, _ := strings.Cut(warning, ": ")
		return got.results[object] == nil && slices.Contains(before.warnings, warning) && !slices.Contains(got.warnings, warning)
	})
	return cmp.Diff(want, got.results) + cmp.Diff(wanted, got.warnings, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty())
}

var commitSeeds = flag.Int("commit-seeds", 0, "try the seeds below this number instead of the usual ones")

func TestChangedAgreesWithAWholeRun(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on PATH")
	}
	policies, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	// Each of these needs something: a lookup, a trigger elsewhere, a mutation that is looked up, a node port.
	seeds := []uint64{3, 4, 8, 18, 27, 37}
	if *commitSeeds > 0 {
		seeds = nil
		for seed := range uint64(*commitSeeds) {
			seeds = append(seeds, seed)
		}
	}
	sparing := 0
	for _, seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Chdir(t.TempDir())
			policies := filepath.Join(policies, []string{"policies.yaml", "writing-policies.yaml"}[seed/2%2])
			opts := input.Options{Runtime: input.Runtime{Now: time.Unix(0, 0)}, Sources: input.Sources{Policies: []string{policies}, Resources: []string{"."}}}
			opts.Validate = []string{"warn", "strict"}[seed%2]
			r := newRepository(seed)
			r.commit(t, slices.Collect(maps.Keys(r.files))...)
			before := judge(t, opts, nil)
			for range 6 {
				file := r.edit()
				r.commit(t, file)
				whole := judge(t, opts, nil)
				got, allBuilt := judge(t, opts, &input.Commit{Paths: []string{file}, Spares: true}), judge(t, opts, &input.Commit{Paths: []string{file}})
				if diff := cmp.Diff(allBuilt.results, got.results); diff != "" {
					t.Errorf("%s is now %q: -with all roots built +with some spared:\n%s", file, r.files[file], diff)
				}
				if diff := disagreement(before, whole, got) + disagreement(before, whole, allBuilt); diff != "" {
					t.Errorf("%s is now %q: -whole run +for the commit:\n%s", file, r.files[file], diff)
				}
				if got.spared && len(got.results) > 0 {
					sparing++
				}
				before = whole
			}
		})
	}
	if sparing < 5 {
		t.Errorf("only %d edits had something judged and a root spared", sparing)
	}
}
