package input

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kpol-dev/kpol/internal/kube"
)

const repository = `
-- policies/p.yaml --
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}}
-- policies/params.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: params}}
-- apps/a.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: a}}
-- apps/twin.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: default}}
-- apps/b.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: other}}
-- apps/exception.yaml --
{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e}}
-- .live/c.yaml --
{apiVersion: v1, kind: Pod, metadata: {name: c}}
`

func names(objects []*kube.Object) string {
	var all []string
	for _, o := range objects {
		all = append(all, o.Name)
	}
	return strings.Join(all, " ")
}

func TestLoadGivesEachDocumentItsPart(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := txtar.Write(txtar.Parse([]byte(repository)), "."); err != nil {
		t.Fatal(err)
	}
	apart, state := Sources{Policies: []string{"policies"}, Resources: []string{"apps"}}, Surroundings{State: []string{".live"}}
	commit := func(paths ...string) Options {
		return Options{Sources: apart, Surroundings: state, Commit: &Commit{Paths: paths, Settings: state.State, Spares: true}}
	}
	for _, tt := range []struct {
		name string
		opts Options
		want string // policies | manifests | existing
	}{
		{"what lies beside the policies exists", Options{Sources: apart, Surroundings: state}, "p e | a b e a | params c"},
		{"one folder on both sides", Options{Sources: Sources{Policies: []string{"policies"}, Resources: []string{"policies"}}}, "p | params | "},
		{"a commit leaves out other namespaces", commit("apps/b.yaml"), "p e | b | params c"},
		{"but not its own", commit("apps/a.yaml"), "p e | a e a | params c"},
		{"an exception affects all", commit("apps/exception.yaml"), "p e | a b e a | params c"},
		{"so does the state", commit(".live/c.yaml"), "p e | a b e a | params c"},
		{"and a deleted policy", commit("policies/gone.yaml"), "p e | a b e a | params c"},
	} {
		in, err := Load(tt.opts)
		if err != nil || in.Problems.HasErrors() || len(in.Clusters) != 1 {
			t.Fatalf("%s: got %+v, %v", tt.name, in, err)
		}
		c := in.Clusters[0]
		if got := fmt.Sprintf("%s | %s | %s", names(c.Policies), names(c.Manifests), names(c.Existing)); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestPairMatchesClustersByName(t *testing.T) {
	holding := func(name string) *Cluster {
		return &Cluster{Name: name, Manifests: []*kube.Object{kube.NewNamespace(name)}}
	}
	before, after := pair([]*Cluster{holding("old"), holding("prod")}, []*Cluster{holding("new"), holding("prod")})
	var got []string
	for i := range after {
		got = append(got, names(before[i].Manifests)+">"+names(after[i].Manifests))
	}
	if want := ">new old> prod>prod"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
