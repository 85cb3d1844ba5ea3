package events

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/testkit/outcometest"
	"github.com/kpol-dev/kpol/internal/value"
)

func describe(record *outcome.Record) []string {
	var lines []string
	for _, event := range Of(record) {
		tree := event.Tree()
		lines = append(lines, fmt.Sprintf("%s %s %s on %s in %s, %s: %s", tree["reportingComponent"], tree["type"], tree["reason"],
			value.StringAt(tree, "involvedObject", "name"), event.Namespace, tree["action"], tree["message"]))
	}
	return lines
}

func TestOf(t *testing.T) {
	record := outcometest.Sample(t)
	record.Reviews[1].Results = record.Reviews[1].Results[:3] // a mutation, and one failure twice
	want := []string{
		"kyverno-admission Normal PolicyApplied on no-latest in default, Resource Passed: Namespace shop: pass",
		"kyverno-admission Normal PolicyApplied on inject in default, Resource Mutated: Pod shop/web is successfully mutated",
		"kyverno-admission Warning PolicyViolation on web in shop, Resource Passed: policy no-latest/tag fail: Pin the tag.",
		"kyverno-admission Warning PolicyViolation on no-latest in default, Resource Passed: Pod shop/web: [tag] fail; Pin the tag.",
		"kyverno-admission Warning PolicyViolation on owners in default, Resource Blocked: Secret shop/db: [team] fail (blocked); *** (***) is weak",
		"kyverno-generate Normal PolicyApplied on deny-all in default, Resource Generated: resource generated",
		"kyverno-generate Normal PolicyApplied on deny in shop, Resource Generated: Created NetworkPolicy deny as a result of applying policy deny-all/netpol",
		"kyverno-mutate Warning PolicyError on stamp in default, None: policy stamp/rotated error: no target named ***",
	}
	if diff := cmp.Diff(want, describe(record)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestException(t *testing.T) {
	exception := outcometest.Object(t, "e", "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: legacy, namespace: ops}}")
	review := outcometest.Created(outcometest.Object(t, "p", "{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}}"), rule.Result{
		Rule: outcometest.Rule(t, "owners", "team", rule.Validate), Status: rule.Skip, Cause: rule.CauseException,
		Detail: &rule.Detail{Exceptions: []*kube.Object{exception}},
	})
	review.Process = rule.BackgroundScan
	want := []string{
		"kyverno-scan Normal PolicySkipped on legacy in ops, Resource Passed: resource Pod shop/web was skipped from policy rule owners/team",
		"kyverno-scan Normal PolicySkipped on owners in default, Resource Passed: resource Pod shop/web was skipped from rule team due to policy exceptions ops/legacy",
	}
	if diff := cmp.Diff(want, describe(&outcome.Record{Reviews: []*rule.Review{review}})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestLongMessagesAreCut(t *testing.T) {
	record := outcometest.Sample(t)
	record.Requests[1].Message = strings.Repeat("é", maxMessage)
	all := Of(record)
	message := value.StringAt(all[len(all)-1].Tree(), "message")
	if len(message) > maxMessage || !utf8.ValidString(message) || !strings.HasSuffix(message, "é...") {
		t.Errorf("got %d bytes: %q", len(message), message)
	}
}
