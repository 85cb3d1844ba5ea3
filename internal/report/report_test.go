package report

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
	"sigs.k8s.io/json"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
	"github.com/kpol-dev/kpol/internal/testkit/outcometest"
	"github.com/kpol-dev/kpol/internal/value"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func write(format string, record *outcome.Record, opts Options) []byte {
	return writeRun(format, conclude(record), opts)
}

func conclude(record *outcome.Record) *outcome.Outcome { return outcome.New(outcome.Remarks{}, record) }

func writeRun(format string, run *outcome.Outcome, opts Options) []byte {
	var out bytes.Buffer
	if err := formats()[format](&out, run, opts); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func TestGolden(t *testing.T) {
	left := outcome.Remarks{Skipped: []outcome.Skip{{Path: "ci.yaml", Reason: "not a Kubernetes object"}, {Path: ".git", Reason: "hidden folder"}}}
	for _, format := range []string{"text", "yaml", "requests"} {
		got, file := writeRun(format, outcome.New(left, outcometest.Sample(t)), Options{}), "testdata/"+format+".golden"
		if *update {
			if err := os.WriteFile(file, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(file)
		if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
			t.Errorf("%s: %v, -want +got:\n%s", file, err, diff)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestEveryFormat(t *testing.T) {
	run := outcometest.Sample(t)
	for _, format := range Formats() {
		t.Run(format, func(t *testing.T) {
			got := write(format, run, Options{Workers: 1})
			for _, forbidden := range []string{"hunter2", "aHVudGVyMg", "\x1b"} {
				if bytes.Contains(got, []byte(forbidden)) {
					t.Errorf("prints %q", forbidden)
				}
			}
			if !bytes.Equal(got, write(format, run, Options{Workers: 4})) {
				t.Error("depends on the number of workers")
			}
			if err := formats()[format](fullDisk{}, conclude(run), Options{}); !errors.Is(err, io.ErrShortWrite) {
				t.Errorf("a failed write gave %v", err)
			}
		})
	}
	if err := Write(io.Discard, "jsn", conclude(&outcome.Record{}), Options{}); err == nil {
		t.Error("an unknown format was written")
	}
}

func TestJSONAndYAMLSayWhatTheTreesSay(t *testing.T) {
	run := outcometest.Sample(t)
	tricky := rapid.SampledFrom([]string{"no", "Null", "1", "a: b", "a #b", "a ", "- a", "<<", "\u0085\u2028\ufeff\x7f", "😀\U000e0001"})
	text := rapid.OneOf(tricky, rapid.StringN(1, 20, -1))
	rapid.Check(t, func(t *rapid.T) {
		result := &run.Reviews[0].Results[0]
		result.Message = text.Draw(t, "message")
		result.Detail = &rule.Detail{Properties: map[string]string{text.Draw(t, "key"): text.Draw(t, "value")}}
		scope := rapid.SampledFrom([]policyreport.Scope{policyreport.ByResource, policyreport.ByHelm}).Draw(t, "scope")
		want := []any{}
		for _, report := range policyreport.Objects(Options{Scope: scope}.reports(conclude(run))) {
			want = append(want, report.Tree())
		}

		var fromJSON any
		if err := json.UnmarshalCaseSensitivePreserveInts(write("json", run, Options{Scope: scope}), &fromJSON); err != nil {
			t.Fatal(err)
		}
		fromYAML, problems := loader.ParseDocuments("out", write("yaml", run, Options{Scope: scope}))
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		for _, list := range []any{fromJSON, fromYAML[0].Tree} {
			if diff := cmp.Diff(want, value.ListAt(list, "items")); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

func TestNoResultsGiveAnEmptyList(t *testing.T) {
	for _, format := range []string{"json", "yaml"} {
		documents, _ := loader.ParseDocuments("out", write(format, &outcome.Record{}, Options{}))
		if got := value.JSON(documents[0].Tree); got != `{"apiVersion":"v1","items":[],"kind":"List"}` {
			t.Errorf("%s: got %s", format, got)
		}
	}
}

func TestObjectsCanBeReadBack(t *testing.T) {
	run := outcometest.Sample(t)
	run.Objects[0] = run.Objects[0].With([]any{"yes", "0644", "1e3", "2024-01-15", "a\n---\nb", 0.5, nil}, "odd")
	read := loader.Parse("out", write("objects", run, Options{})).Objects
	for i, want := range run.Objects {
		if diff := cmp.Diff(want.Tree(), read[i].Tree()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestMetrics(t *testing.T) {
	got := string(write("metrics", outcometest.Sample(t), Options{}))
	const pod = `resource_kind="Pod",resource_namespace="shop",resource_request_operation="create"`
	const tag = `{policy_background_mode="false",policy_name="no-latest",policy_namespace="-",policy_type="cluster",policy_validation_mode="audit",` +
		pod + `,rule_execution_cause="admission_request",rule_name="tag",rule_result="fail",rule_type="validate"} 3`
	for _, want := range []string{
		"kyverno_policy_results_total" + tag,
		"kyverno_policy_execution_duration_seconds_sum" + tag,
		`kyverno_admission_requests_total{request_allowed="false",request_webhook="ValidatingWebhookConfiguration",resource_kind="Secret"`,
		`kyverno_admission_review_duration_seconds_sum{request_allowed="true",request_webhook="MutatingWebhookConfiguration",` + pod + "} 0.001",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestSnippetOfALongLine(t *testing.T) {
	at := diag.Location{Line: 1, Column: 501, Text: strings.Repeat("é", 500) + "X" + strings.Repeat("b", 500)}
	lines := strings.Split(string(Options{}.appendSnippet(nil, at, "")), "\n")
	if code, caret := []rune(lines[0]), len(lines[1])-1; len(code) > 200 || code[caret] != 'X' {
		t.Errorf("got\n%s\n%s", lines[0], lines[1])
	}
}

func TestDiagnostics(t *testing.T) {
	var problems diag.List
	problems.Errorf(diag.InFile("b\a.yaml", 3), diag.CodeExpression, "bad\n  ^")
	problems.Warnf(diag.InFile("a.yaml", 0), diag.CodeValue, "odd")
	problems[1].Fix = "quote it"
	problems.Errorf(diag.Pos{}, diag.CodeInput, "no policy")
	var out strings.Builder
	want := "error: no policy [input]\na.yaml: warning: odd [value]\n   fix: quote it\nb\\a.yaml:3: error: bad [expression]\n     ^\n"
	if err := Diagnostics(&out, append(problems, problems...), Options{}); err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
}

// BenchmarkWrite writes 100,000 results.
func BenchmarkWrite(b *testing.B) {
	results := make([]rule.Result, 100)
	for i := range results {
		meta := outcometest.Rule(b, "policy-"+strconv.Itoa(i), "rule", rule.Validate)
		results[i] = rule.Result{Rule: meta, Status: rule.Pass, Message: "validation rule 'rule' passed."}
	}
	run := outcometest.Sample(b)
	pod := run.Reviews[1].Object
	for i := range 1000 {
		run.Reviews = append(run.Reviews, outcometest.Created(pod.With("pod-"+strconv.Itoa(i), "metadata", "name"), results...))
	}
	for _, format := range []string{"text", "json", "yaml"} {
		b.Run(format, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := formats()[format](io.Discard, conclude(run), Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
