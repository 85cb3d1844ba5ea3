package celpolicy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// drawer makes policies and controllers at random.
type drawer struct{ *rand.Rand }

func (d drawer) one(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d drawer) condition(depth int) string {
	if depth > 0 {
		return "(" + d.condition(depth-1) + d.one(") && (", ") || (", ") == (") + d.condition(d.IntN(depth)) + ")"
	}
	return strings.ReplaceAll(d.one(
		"has(#.spec)", "has(#.metadata)", "has(#.spec.hostPID)", "#.spec.hostPID == true", "#.spec.?hostPID.orValue(false) == false",
		"#.spec.containers.all(c, c.image.contains(':'))", "!#.spec.containers.exists(c, c.name == 'b')", "#.spec.containers[1].name == 'b'",
		"#.metadata.name == 'web'", "#.metadata.namespace == 'shop'", "has(#.metadata.namespace)", "#.metadata.?namespace.hasValue()",
		"#.metadata.labels['app'] == 'web'", "'app' in #.metadata.?labels.orValue({})", "size(#.metadata) > 1",
		"#.kind == 'Pod'", "has(#.?spec.template)", "has(#['spec'].replicas)", "# == null", "object.spec == oldObject.spec",
		"request.#.spec.containers.size() == 2", "[#].all(object, has(object.spec.containers))", "'#.spec'.size() < 15",
	), "#", d.one("object", "object", "oldObject"))
}

func (d drawer) policy() string {
	return doc("ValidatingPolicy", fmt.Sprintf(
		`%smatchConditions: [{name: m, expression: %q}], variables: [{name: v, expression: %q}], validations: [{expression: %q, %s}],
		auditAnnotations: [{key: k, valueExpression: "string(size(object.spec))"}]`,
		pods, d.one("true", "true", "true", d.condition(0)), d.condition(0), d.one("", "variables.v && ")+d.condition(d.IntN(2)),
		d.one("message: wrong", "message: wrong", "message: see object.spec", `messageExpression: "'of ' + object.metadata.name"`)))
}

// controller is a Deployment or a CronJob, whose template may be incomplete.
func (d drawer) controller(cronJob bool) string {
	spec := d.one(
		"{template: {metadata: {name: t, labels: {app: web}}, spec: "+podSpec+"}}", "{template: {spec: {hostPID: true, containers: []}}}",
		"{template: {metadata: {namespace: other}, spec: "+podSpec+"}}", "{template: {}}", "{replicas: 1}")
	if cronJob {
		return "{apiVersion: batch/v1, kind: CronJob, metadata: {name: web, namespace: shop}, spec: {jobTemplate: {spec: " + spec + "}}}"
	}
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: " + spec + "}"
}

// TestRedirectedAgreesWithRewritten holds the variants that share the Pod rule's programs against those compiled from rewritten text.
func TestRedirectedAgreesWithRewritten(t *testing.T) {
	d := drawer{rand.New(rand.NewPCG(1, 2))}
	seen := map[rule.Status]int{}
	for range 300 {
		text := d.policy()
		policy, problems := compile(t, text)
		if problems.HasErrors() {
			t.Fatalf("%s: %v", text, problems.Err())
		}
		own := policy.Rules[0].(*validatingRule)
		for i, v := range (autogenSpec{}).variants(own.matcher, new(diag.List)) {
			redirected := policy.Rules[i+1].(*validatingRule)
			if redirected.validatingBody != own.validatingBody {
				continue
			}
			rewritten := new(Compiler).rewrittenVariant(v, own.meta, new(diag.List))
			for range 4 {
				object, old := d.controller(v.name == "cronjobs"), d.one("", d.controller(v.name == "cronjobs"))
				env := request(t, object)
				if old != "" {
					env.Operation, env.Old = rule.Update, request(t, old).Object
				}
				got, want := redirected.Eval(env), rewritten.Eval(env)
				// An error quotes its expression as it was compiled.
				got.Message = v.rewrite(got.Message, podFields())
				if seen[got.Status]++; summary(got) != summary(want) || value.JSON(got.Details().Properties) != value.JSON(want.Details().Properties) {
					t.Fatalf("%s on %s after %q:\nredirected: %s\nrewritten:  %s", text, object, old, summary(got), summary(want))
				}
			}
		}
	}
	if min(seen[rule.Pass], seen[rule.Fail], seen[rule.Error]) < 50 {
		t.Errorf("too few cases took the shared programs: %v", seen)
	}
}
