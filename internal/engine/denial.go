package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// Denial returns what the API server answers to a request with these results, or "" if it admits it.
func Denial(request *rule.Request, results []rule.Result) string {
	first := slices.IndexFunc(results, func(r rule.Result) bool { return r.Denies })
	if first < 0 {
		return ""
	}
	lead, object := results[first], request.Subject()
	policy := lead.Rule.Policy
	forbidden := fmt.Sprintf("%s %q is forbidden: ", request.Kind.Resource().GroupResource(), object.Name)
	switch {
	case lead.Cause == rule.CauseMatchError:
		return forbidden + lead.Message
	case policy.Family == rule.Kubernetes:
		return forbidden + fmt.Sprintf("%s '%s' with binding '%s' denied request: %s",
			policy.Kind, policy.Name, lead.Rule.Properties["binding"], lead.Message)
	}
	var reasons []string
	for _, r := range results[first:] {
		if !r.Denies || webhookOf(r.Rule.Policy) != webhookOf(policy) || r.Rule.Phase != lead.Rule.Phase {
			continue
		}
		if policy.Family == rule.CEL {
			reasons = append(reasons, fmt.Sprintf("Policy %s failed: %s", r.Rule.Policy.Name, r.Message))
		} else {
			reasons = append(reasons, fmt.Sprintf("%s:\n  %s: %s\n", r.Rule.Policy.Name, r.Rule.Name, r.Message))
		}
	}
	text := fmt.Sprintf("admission webhook %q denied the request: ", webhookName(lead.Rule))
	if policy.Family == rule.CEL {
		return text + strings.Join(reasons, "; ")
	}
	return text + fmt.Sprintf("\n\nresource %s/%s/%s was blocked due to the following policies \n\n%s",
		object.Kind, object.Namespace, object.Name, strings.Join(reasons, ""))
}

func webhookName(meta *rule.Meta) string {
	policy := meta.Policy
	name := "mutate.kyverno.svc"
	if meta.Phase == rule.Validate || policy.Family == rule.CEL && meta.Phase == rule.VerifyImages {
		name = "validate.kyverno.svc"
	}
	if policy.Family == rule.CEL {
		name = map[rule.Phase]string{rule.Mutate: "mpol.", rule.VerifyImages: "ivpol.", rule.Validate: "vpol."}[meta.Phase] + name
		if policy.Namespace != "" {
			name = "n" + name
		}
	}
	if policy.FailOpen {
		return name + "-ignore"
	}
	return name + "-fail"
}
