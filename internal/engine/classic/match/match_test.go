package match

import (
	"testing"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/testkit/worldtest"
)

func TestParseKind(t *testing.T) {
	for text, want := range map[string]Kind{
		"Pod":                      {"*", "*", "Pod", ""},
		"v1/Pod":                   {"*", "v1", "Pod", ""},
		"Pod/exec":                 {"*", "*", "Pod", "exec"},
		"Pod.status":               {"*", "*", "Pod", "status"},
		"*/status":                 {"*", "*", "*", "status"},
		"*/*":                      {"*", "*", "*", "*"},
		"v1/Pod/status":            {"*", "v1", "Pod", "status"},
		"cert-manager.io/*/Issuer": {"cert-manager.io", "*", "Issuer", ""},
		"apps/v1/*":                {"apps", "v1", "*", ""},
		"apps/v1/Deployment/scale": {"apps", "v1", "Deployment", "scale"},
	} {
		if got := ParseKind(text); got != want {
			t.Errorf("ParseKind(%q) = %+v, want %+v", text, got, want)
		}
	}
}

func TestTakes(t *testing.T) {
	objects := worldtest.Parse(t, `{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, labels: {team-a: blue}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: prod}}}`)
	robot := &rule.User{Name: "system:serviceaccount:ci:robot", Groups: []string{"bots"}, ClusterRoles: []string{"edit"}}
	for _, tt := range []struct {
		block  string
		object int
		role   Role
		user   *rule.User
		want   bool
	}{
		{"{resources: {kinds: [Pod], names: ['w?b']}}", 0, Include, nil, true},
		{"{resources: {selector: {matchLabels: {'team-*': 'b*'}}}}", 0, Include, nil, true},
		{"{resources: {namespaceSelector: {matchLabels: {tier: prod}}}}", 0, Include, nil, true},
		{"{resources: {namespaceSelector: {matchLabels: {tier: prod}}}}", 1, Include, nil, false},
		{"{resources: {namespaces: [shop]}}", 1, Include, nil, true},
		{"{any: [{resources: {operations: [DELETE]}}]}", 0, Include, nil, false},
		{"{any: [{resources: {operations: [DELETE]}}]}", 0, Exception, nil, true},
		{"{all: [{resources: {kinds: [Pod]}}, {resources: {names: [db]}}]}", 0, Include, nil, false},
		{"{any: [{resources: {kinds: [Pod]}}, {resources: {names: [db]}}]}", 0, Include, nil, true},
		{"{}", 0, Exclude, nil, false},
		{"{clusterRoles: [admin]}", 0, Include, nil, true},
		{"{clusterRoles: [admin]}", 0, Exclude, nil, false},
		{"{clusterRoles: [admin]}", 0, Include, robot, false},
		{"{subjects: [{kind: ServiceAccount, namespace: ci, name: 'rob*'}]}", 0, Exclude, robot, true},
		{"{subjects: [{kind: Group, name: bots}], roles: ['ci:deploy']}", 0, Include, robot, false},
	} {
		var spec Spec
		problems := decode.Strict(worldtest.Value(t, tt.block), &spec, diag.Pos{})
		block := Compile(&spec, tt.role, &problems)
		env := (&worldtest.World{Objects: objects}).Create(objects[tt.object])
		env.User = tt.user
		if got := block.Takes(env); got != tt.want || len(problems) > 0 {
			t.Errorf("%s in role %d on %s: got %v and %v", tt.block, tt.role, objects[tt.object], got, problems.Err())
		}
	}
}
