package classic

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// CheckUpdate judges an edit to a policy as a cluster does. It returns the
// generate rules whose target or source changed, which leave their objects behind.
func CheckUpdate(before, after *kube.Object) (retargeted []string, err error) {
	old, current := generateRules(before), generateRules(after)
	for _, name := range value.Keys(old) {
		if now, ok := current[name]; ok && !value.Equal(destination(old[name]), destination(now)) {
			retargeted = append(retargeted, name)
		}
	}
	if len(retargeted) > 0 {
		return retargeted, nil
	}
	synchronized := slices.ContainsFunc(value.Keys(old), func(name string) bool {
		return value.At[bool](old[name], "generate", "synchronize")
	})
	// Rules may be added or removed, but those that stay must stay the same.
	fewer, more := old, current
	if len(value.ListAt(after.Tree(), "spec", "rules")) < len(value.ListAt(before.Tree(), "spec", "rules")) {
		fewer, more = current, old
	}
	for _, name := range value.Keys(fewer) {
		if !value.Equal(immutablePart(fewer[name], synchronized), immutablePart(more[name], synchronized)) {
			return nil, diag.Errorf(after.Pos().Field("spec", "rules"), diag.CodePolicy,
				"a cluster refuses this edit to the generate rule %q of %s: only its data, foreach and switches may change; replace the policy instead",
				name, after)
		}
	}
	return nil, nil
}

func generateRules(policy *kube.Object) map[string]map[string]any {
	rules := map[string]map[string]any{}
	for _, tree := range value.ListAt(policy.Tree(), "spec", "rules") {
		if value.MapAt(tree, "generate") != nil {
			rules[value.StringAt(tree, "name")] = value.MapAt(tree)
		}
	}
	return rules
}

func destination(rule map[string]any) map[string]any {
	return value.Merge(value.MapAt(rule, "generate"), map[string]any{
		"data": nil, "foreach": nil, "synchronize": nil, "orphanDownstreamOnPolicyDelete": nil, "generateExisting": nil,
	})
}

func immutablePart(rule map[string]any, withMatch bool) map[string]any {
	free := map[string]any{"generate": nil}
	if !withMatch {
		free["match"] = nil
	}
	if rule["skipBackgroundRequests"] == true {
		free["skipBackgroundRequests"] = nil
	}
	return value.Merge(rule, free)
}
