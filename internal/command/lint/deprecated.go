package lint

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// deprecatedFields warns of each field of node that has a successor.
func (l *linter) deprecatedFields(node any, at diag.Pos, successors map[string]string) {
	for _, field := range value.Keys(value.MapAt(node)) {
		if fix, ok := successors[field]; ok {
			l.warn(at.Field(field), codeDeprecated, "%s is deprecated here", field).fix("%s", fix)
		}
	}
}

func (l *linter) checkDeprecatedSettings(policy *rule.Policy) {
	l.deprecatedFields(policy.Tree()["spec"], policy.Pos().Field("spec"), map[string]string{
		"validationFailureAction":          "set validate.failureAction in each rule",
		"validationFailureActionOverrides": "set validate.failureActionOverrides in each rule",
		"failurePolicy":                    "set webhookConfiguration.failurePolicy",
		"webhookTimeoutSeconds":            "set webhookConfiguration.timeoutSeconds",
		"generateExisting":                 "set generate.generateExisting in each rule",
		"mutateExistingOnPolicyUpdate":     "set mutate.mutateExistingOnPolicyUpdate in each rule",
		"schemaValidation":                 "remove it; it has no effect",
	})
}

// checkDeprecated checks a rule, or the spec of a cleanup policy.
func (l *linter) checkDeprecated(tree map[string]any, at diag.Pos) {
	for _, block := range []string{"match", "exclude"} {
		l.deprecatedFields(tree[block], at.Field(block), map[string]string{"resources": "put the filter in a list under any"})
	}
	for i, entry := range value.ListAt(tree, "verifyImages") {
		const static, keyless = "use attestors with keys or certificates", "use attestors with keyless"
		l.deprecatedFields(entry, at.Field("verifyImages").Index(i), map[string]string{
			"image": "use imageReferences", "key": static, "roots": keyless, "subject": keyless, "issuer": keyless,
			"additionalExtensions": keyless, "annotations": "set annotations in each attestor",
		})
	}
	value.Walk(tree, func(place value.Path, node any) {
		switch {
		case len(place) == 0 || slices.ContainsFunc(place, isObjectText):
		case last(place) == "resources" && (place[0] == "match" || place[0] == "exclude"):
			l.deprecatedFields(node, at.Field(place...), map[string]string{"name": "use names, with a list"})
		case len(place) > 1 && place[len(place)-2] == "attestations":
			l.deprecatedFields(node, at.Field(place...), map[string]string{"predicateType": "use type"})
		case last(place) == "operator" && (slices.Contains(place, "conditions") || slices.Contains(place, "preconditions")):
			if successor := operatorSuccessor(value.Text(node)); successor != "" {
				l.warn(at.Field(place...), codeDeprecated, "the operator %s is deprecated", node).fix("use %s", successor)
			}
		case len(value.ListAt(node)) > 0 && (last(place) == "preconditions" || slices.Contains(place, "deny") && last(place) == "conditions"):
			l.warn(at.Field(place...), codeDeprecated, "a plain list of conditions is deprecated").fix("put the list under all")
		}
	})
}

// isObjectText reports whether a rule's field holds part of an object, not policy language.
func isObjectText(field string) bool {
	return slices.Contains([]string{"pattern", "anyPattern", "patchStrategicMerge", "data", "assert"}, field)
}

func operatorSuccessor(operator string) string {
	switch operator {
	case "In":
		return "AllIn or AnyIn"
	case "NotIn":
		return "AnyNotIn or AllNotIn"
	case "Equal", "NotEqual":
		return operator + "s"
	}
	return ""
}
