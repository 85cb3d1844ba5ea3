package report

import (
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/redact"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

func writeRequests(w io.Writer, run *outcome.Outcome, opts Options) error {
	objects := make([]*kube.Object, len(run.Requests))
	for i, request := range run.Requests {
		objects[i] = requestObject(request)
	}
	return streamObjects(w, objects, opts)
}

// requestObject gives a kyverno.io/v2 UpdateRequest.
func requestObject(request *outcome.UpdateRequest) *kube.Object {
	// The CRD demands the fields of a mutate request in every request.
	spec := map[string]any{
		"policy": request.Policy.Path(), "context": requestContext(request.Admission),
		"rule": "", "resource": map[string]any{}, "deleteDownstream": false,
	}
	requestType, labels := "generate", map[string]any{}
	if len(request.Jobs) > 0 && request.Jobs[0].Rule.Meta().Phase == rule.MutateExisting {
		job := request.Jobs[0]
		requestType, labels = "mutate", mutateLabels(request.Policy, job.Trigger)
		spec["rule"], spec["resource"] = job.Rule.Meta().Name, reference(job.Trigger)
	} else {
		addLabel(labels, "generate.kyverno.io/policy-name", request.Policy.Name)
		spec["ruleContext"] = ruleContexts(request.Jobs)
	}
	if request.Policy.Family == rule.CEL {
		requestType = "cel-" + requestType
	}
	spec["requestType"] = requestType
	return kube.New(map[string]any{
		"apiVersion": "kyverno.io/v2",
		"kind":       "UpdateRequest",
		"metadata":   map[string]any{"name": request.Name, "namespace": "kyverno", "labels": labels},
		"spec":       spec,
		"status":     requestStatus(request),
	}, nil)
}

func mutateLabels(policy *rule.Policy, trigger *kube.Object) map[string]any {
	const prefix = "mutate.updaterequest.kyverno.io/"
	labels := map[string]any{}
	addLabel(labels, prefix+"policy-name", policy.Name)
	if trigger != nil {
		addLabel(labels, prefix+"trigger-name", trigger.Name)
		addLabel(labels, prefix+"trigger-namespace", trigger.Namespace)
		addLabel(labels, prefix+"trigger-kind", trigger.Kind)
		addLabel(labels, prefix+"trigger-apiversion", strings.ReplaceAll(trigger.APIVersion(), "/", "-"))
	}
	return labels
}

// addLabel leaves out a name that is too long or too odd for a label.
func addLabel(labels map[string]any, key, text string) {
	if len(validation.IsValidLabelValue(text)) == 0 {
		labels[key] = text
	}
}

func ruleContexts(jobs []outcome.Job) []any {
	contexts := make([]any, len(jobs))
	for i, job := range jobs {
		meta := job.Rule.Meta()
		context := map[string]any{"rule": meta.Name, "trigger": reference(job.Trigger), "deleteDownstream": job.DeleteDownstream}
		if meta.Synchronize {
			context["synchronize"] = true
		}
		contexts[i] = context
	}
	return contexts
}

func reference(o *kube.Object) map[string]any {
	if o == nil {
		return map[string]any{}
	}
	return o.Reference()
}

// requestContext leaves out the request's objects, which may be Secrets.
func requestContext(admission *rule.Request) map[string]any {
	if admission == nil {
		return map[string]any{}
	}
	user := map[string]any{"userInfo": admission.User.Tree()}
	if admission.User != nil && len(admission.User.Roles) > 0 {
		user["roles"] = value.List(admission.User.Roles)
	}
	if admission.User != nil && len(admission.User.ClusterRoles) > 0 {
		user["clusterRoles"] = value.List(admission.User.ClusterRoles)
	}
	return map[string]any{
		"userInfo":             user,
		"admissionRequestInfo": map[string]any{"operation": string(admission.Operation), "admissionRequest": admission.Tree()},
	}
}

func requestStatus(request *outcome.UpdateRequest) map[string]any {
	status := map[string]any{"state": string(request.State)}
	if request.Message != "" {
		status["message"] = requestMessage(request)
	}
	if request.Retries > 0 {
		status["retryCount"] = int64(request.Retries)
	}
	var generated []any
	for _, object := range request.Generated {
		generated = append(generated, object.Reference())
	}
	if generated != nil {
		status["generatedResources"] = generated
	}
	return status
}

func requestMessage(request *outcome.UpdateRequest) string {
	involved := slices.Clone(request.Generated)
	for _, job := range request.Jobs {
		involved = append(involved, job.Trigger)
	}
	return redact.Text(request.Message, involved...)
}
