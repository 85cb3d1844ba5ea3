package celpolicy

import (
	"fmt"
	"testing"

	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// typicalPolicy is shaped like the Pod Security policies. Each n gives other text, which no cache holds.
func typicalPolicy(n int) string {
	return doc("ValidatingPolicy", pods+fmt.Sprintf(`
		variables: [{name: all, expression: "object.spec.containers + object.spec.?initContainers.orValue([]) +
			object.spec.?ephemeral%[1]d.orValue([])"}],
		validations: [{expression: "variables.all.all(c, c.?securityContext.?privileged%[1]d.orValue(false) == false &&
			c.?ports.orValue([]).all(p, !has(p.hostPort)))"}]`, n))
}

func BenchmarkCompile(b *testing.B) {
	for n := 0; b.Loop(); n++ {
		if _, problems := compile(b, typicalPolicy(n)); problems != nil {
			b.Fatal(problems.Err())
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	policy, _ := compile(b, typicalPolicy(0))
	env, variant := request(b, deployment), policy.Rules[1]
	b.ReportAllocs()
	for b.Loop() {
		if !variant.Matches(env) || variant.Eval(env).Status != rule.Pass {
			b.Fatal("the Deployment did not pass")
		}
	}
}
