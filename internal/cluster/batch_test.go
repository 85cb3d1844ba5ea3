package cluster

import (
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// The Pods are mutated before the Secret, so a validation that did not wait would miss its label.
func TestValidationSeesItsWaveMutated(t *testing.T) {
	const (
		labeller = `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: label}, spec: {rules: [{name: r,
  match: {any: [{resources: {kinds: [Secret, Namespace]}}]}, mutate: {patchStrategicMerge: {metadata: {labels: {seen: "yes"}}}}}]}}
---
{apiVersion: kyverno.io/v2, kind: GlobalContextEntry, metadata: {name: secrets}, spec: {kubernetesResource: {version: v1, resource: secrets}}}`
		classic = `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: look}, spec: {rules: [{name: r,
  match: {any: [{resources: {kinds: [Pod]}}]}, context: [{name: seen, LOOKUP}],
  validate: {deny: {conditions: {any: [{key: "{{ seen }}", operator: NotEquals, value: "yes"}]}}}}]}}`
		cel = `{apiVersion: policies.kyverno.io/v1, kind: ValidatingPolicy, metadata: {name: look}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]},
  validations: [{expression: "LOOKUP.metadata.labels.seen == 'yes'"}]}}`
	)
	for _, tt := range []struct{ policy, lookup string }{
		{classic, `apiCall: {urlPath: /api/v1/namespaces/shop/secrets/s, jmesPath: metadata.labels.seen}`},
		{classic, `apiCall: {urlPath: /api/v1/secrets, jmesPath: "items[0].metadata.labels.seen"}`},
		{classic, `globalReference: {name: secrets, jmesPath: "[0].metadata.labels.seen"}`},
		{cel, `resource.Get('v1', 'secrets', 'shop', 's')`},
		{cel, `resource.List('v1', 'secrets', 'shop').items[0]`},
		{cel, `namespaceObject`},
	} {
		c := New(Options{Workers: 1})
		install(t, c, one(t, "%s\n---\n%s", labeller, strings.Replace(tt.policy, "LOOKUP", tt.lookup, 1)))
		reviews := c.Apply(one(t, `{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: shop}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`))
		for _, review := range reviews {
			if len(review.Results) != 1 || review.Results[0].Status != rule.Pass {
				t.Errorf("%s: %s has %+v, want one pass", tt.lookup, review.Object, review.Results)
			}
		}
	}
}
