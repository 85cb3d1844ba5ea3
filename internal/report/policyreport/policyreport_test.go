package policyreport

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/testkit/outcometest"
	"github.com/kpol-dev/kpol/internal/value"
)

func TestScopes(t *testing.T) {
	record := outcometest.Sample(t)
	namespace, pod, secret := record.Reviews[0].Object.UID(), record.Reviews[1].Object.UID(), record.Reviews[2].Object.UID()
	const chart = "PolicyReport shop/kyverno-policyreport-web-1.0.0-7-"
	for _, tt := range []struct {
		name string
		opts Options
		want []string // each report, and its number of results
	}{
		{"a report for an object never splits", Options{ChunkSize: 1}, []string{
			"ClusterPolicyReport " + namespace + " 2", "PolicyReport shop/" + pod + " 5", "PolicyReport shop/" + secret + " 1",
		}},
		{"openreports", Options{OpenReports: true}, []string{
			"ClusterReport " + namespace + " 2", "Report shop/" + pod + " 5", "Report shop/" + secret + " 1",
		}},
		{"namespace", Options{Scope: ByNamespace, ChunkSize: 4}, []string{
			"ClusterPolicyReport kyverno-clusterpolicyreport 2",
			"PolicyReport shop/kyverno-policyreport-shop 4", "PolicyReport shop/kyverno-policyreport-shop-2 2",
		}},
		{"cluster", Options{Scope: ByCluster}, []string{"ClusterPolicyReport kyverno-clusterpolicyreport 8"}},
		{"helm", Options{Scope: ByHelm}, []string{
			"ClusterPolicyReport kyverno-clusterpolicyreport 2", "PolicyReport shop/kyverno-policyreport-shop 1",
			chart + "inject 1", chart + "no-latest 3", chart + "owners 1",
		}},
	} {
		var got []string
		for _, report := range Objects(Group(record.Current(), record.Now, tt.opts)) {
			got = append(got, fmt.Sprint(report.Key, " ", len(value.ListAt(report.Tree(), "results"))))
		}
		if diff := cmp.Diff(tt.want, got); diff != "" {
			t.Errorf("%s, -want +got:\n%s", tt.name, diff)
		}
	}
}

func TestWhichResultsStand(t *testing.T) {
	const text = "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}}"
	dev, prod := outcometest.Object(t, "dev", text), outcometest.Object(t, "prod", text)
	a, b := outcometest.Rule(t, "a", "r", rule.Validate), outcometest.Rule(t, "b", "r", rule.Validate)
	edited := outcometest.Rule(t, "a", "r", rule.Validate)
	pass := func(meta *rule.Meta) rule.Result { return rule.Result{Rule: meta, Status: rule.Pass} }
	fail := func(meta *rule.Meta) rule.Result { return rule.Result{Rule: meta, Status: rule.Fail} }
	for _, tt := range []struct {
		name  string
		later rule.Review
		want  string
	}{
		{"a newer result replaces, others merge", rule.Review{Object: dev, Results: []rule.Result{pass(edited)}}, "dev:a:pass dev:b:fail"},
		{"another copy keeps its own", *outcometest.Created(prod, pass(a)), "dev:a:fail dev:b:fail prod:a:pass"},
		{"a controller updates the stored copy", rule.Review{Operation: rule.Update, Author: b, Object: prod, Results: []rule.Result{pass(a)}}, "prod:a:pass dev:b:fail"},
		{"a deletion clears", rule.Review{Operation: rule.Delete, Object: dev}, ""},
		{"a denied deletion does not", rule.Review{Operation: rule.Delete, Object: dev, Denial: "no"}, "dev:a:fail dev:b:fail"},
	} {
		var got []string
		record := &outcome.Record{Reviews: []*rule.Review{outcometest.Created(dev, fail(b), fail(a)), &tt.later}}
		for _, report := range Group(record.Current(), record.Now, Options{}) {
			for _, entry := range report.results() {
				got = append(got, fmt.Sprintf("%s:%s:%s", entry.Locate().File, entry.Rule.Policy.Name, entry.Status))
			}
		}
		if strings.Join(got, " ") != tt.want {
			t.Errorf("%s: got %v, want %s", tt.name, got, tt.want)
		}
	}
}

func TestResultFields(t *testing.T) {
	meta := &rule.Meta{Properties: map[string]string{"owner": "ops", "file": "forged"}, Policy: rule.NewPolicy(
		outcometest.Object(t, "p", `{apiVersion: policies.kyverno.io/v1, kind: NamespacedValidatingPolicy, metadata: {name: p, namespace: shop,
			annotations: {policies.kyverno.io/severity: dire, policies.kyverno.io/scored: "false", policies.kyverno.io/category: Cost}}}`),
		rule.CEL)}
	review := outcometest.Created(outcometest.Object(t, "pod.yaml", "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web"),
		rule.Result{Rule: meta, Status: rule.Warn, Detail: &rule.Detail{Path: value.Path{"metadata", "name"}}})
	review.Process = rule.BackgroundScan
	record := &outcome.Record{Reviews: []*rule.Review{review}}
	got := value.MapAt(Objects(Group(record.Current(), record.Now, Options{}))[0].Tree(), "results", "0")
	want := `{"category":"Cost","policy":"shop/p","properties":{"file":"pod.yaml","line":"4","owner":"ops","process":"background scan"},` +
		`"result":"warn","scored":false,"source":"KyvernoValidatingPolicy"}`
	if got := value.JSON(value.Without(got, "timestamp")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
