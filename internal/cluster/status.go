package cluster

import (
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file holds the statuses that a cluster's controllers write.

func condition(kind, reason, message string) map[string]any {
	return map[string]any{"type": kind, "status": "True", "reason": reason, "message": message}
}

func policyStatus(policy *rule.Policy) map[string]any {
	status := map[string]any{"autogen": map[string]any{}}
	if policy.Autogen != nil {
		status["autogen"] = policy.Autogen()
	}
	if policy.Family == rule.CEL {
		return value.Merge(status, map[string]any{"generated": false, "conditionStatus": map[string]any{"ready": true, "conditions": []any{
			condition("WebhookConfigured", "Succeeded", "Webhook configured."),
			condition("RBACPermissionsGranted", "Succeeded", "Policy is ready for reporting."),
		}}})
	}
	counts := map[string]any{"validate": int64(0), "mutate": int64(0), "generate": int64(0), "verifyimages": int64(0)}
	for _, r := range policy.Rules {
		if name := strings.ToLower(strings.TrimSuffix(r.Meta().Phase.String(), "Existing")); !r.Meta().Autogen && counts[name] != nil {
			counts[name] = value.At[int64](counts, name) + 1
		}
	}
	return value.Merge(status, map[string]any{
		"conditions": []any{condition("Ready", "Succeeded", "Ready")}, "rulecount": counts,
		"validatingadmissionpolicy": map[string]any{"generated": false, "message": ""},
	})
}

func withCRDStatus(crd *kube.Object) *kube.Object {
	var stored []any
	for _, version := range value.ListAt(crd.Tree, "spec", "versions") {
		if value.At[bool](version, "storage") {
			stored = append(stored, value.StringAt(version, "name"))
		}
	}
	names := value.MapAt(crd.Tree, "spec", "names")
	kind := value.StringAt(names, "kind")
	return crd.With(map[string]any{
		"acceptedNames":  value.Merge(map[string]any{"singular": strings.ToLower(kind), "listKind": kind + "List"}, names),
		"storedVersions": stored,
		"conditions": []any{
			condition("NamesAccepted", "NoConflicts", "no conflicts found"),
			condition("Established", "InitialNamesAccepted", "the initial names have been accepted"),
		},
	}, "status")
}
