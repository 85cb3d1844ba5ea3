package input

import (
	"testing"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
)

func TestDependents(t *testing.T) {
	parse := func(text string) *kube.Object { return loader.Parse("f", []byte(text)).Objects[0] }
	object := func(apiVersion, kind, namespace, name string) string {
		return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: " + name + ", namespace: " + namespace + "}}"
	}
	pod := parse("{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop}, spec: {serviceAccountName: robot}}")
	settings, service := object("v1", "ConfigMap", "ops", "settings"), object("v1", "Service", "ops", "db")
	binding := object("rbac.authorization.k8s.io/v1", "RoleBinding", "ops", "b")
	for _, tt := range []struct {
		name, spec, changed string
		want                bool
	}{
		{"its Namespace", "{}", object("v1", "Namespace", "null", "shop"), true},
		{"another Namespace", "{}", object("v1", "Namespace", "null", "ops"), false},
		{"its LimitRange", "{}", object("v1", "LimitRange", "shop", "l"), true},
		{"another's quota", "{}", object("v1", "ResourceQuota", "ops", "q"), false},
		{"its ServiceAccount", "{}", object("v1", "ServiceAccount", "shop", "robot"), true},
		{"another ServiceAccount", "{}", object("v1", "ServiceAccount", "shop", "other"), false},
		{"a class", "{}", object("scheduling.k8s.io/v1", "PriorityClass", "null", "high"), true},
		{"a ConfigMap that nothing reads", "{}", settings, false},
		{"a context's ConfigMap", "{rules: [context: [configMap: {name: settings}]]}", settings, true},
		{"a context's other ConfigMap", "{rules: [context: [configMap: {name: other}]]}", settings, false},
		{"a context's ConfigMap elsewhere", "{rules: [context: [configMap: {name: settings, namespace: shop}]]}", settings, false},
		{"a ConfigMap by a variable", "{rules: [context: [configMap: {name: '{{ a }}s'}]]}", settings, true},
		{"an API call", "{urlPath: '/api/v1/namespaces/{{ request.namespace }}/services?limit=1'}", service, true},
		{"an API call for another kind", "{urlPath: '/api/v1/namespaces/{{ request.namespace }}/pods'}", service, false},
		{"an API call by a variable", "{urlPath: '/apis/{{ path }}'}", service, true},
		{"a list in CEL", `{expression: "resource.List('v1', 'services', '')"}`, service, true},
		{"another list in CEL", `{expression: "resource.List('v1', 'pods', '')"}`, service, false},
		{"a computed list in CEL", `{expression: "resource.List('v1', variables.kind, '')"}`, service, true},
		{"a global context entry", "{kubernetesResource: {version: v1, resource: services}}", service, true},
		{"params", "{paramKind: {apiVersion: v1, kind: ConfigMap}}", settings, true},
		{"a clone's source", "{generate: {kind: ConfigMap, clone: {name: settings}}}", settings, true},
		{"a target", "{mutate: {targets: [kind: Service]}}", service, true},
		{"a binding, with the authorizer", `{expression: "authorizer.path('/').check('get').allowed()"}`, binding, true},
		{"a binding, with a match by role", "{match: {clusterRoles: [admin]}}", binding, true},
		{"a binding that nothing reads", "{}", binding, false},
	} {
		c := &Cluster{Policies: []*kube.Object{parse("{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: " + tt.spec + "}")}}
		readers := readersOf(parse(tt.changed), c.lookups(), nil)
		if got := readers.include != nil && readers.include(pod); got != tt.want {
			t.Errorf("%s: the Pod depends on it: %v, want %v", tt.name, got, tt.want)
		}
	}
}
