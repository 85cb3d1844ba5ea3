package kube

import (
	"cmp"
	"encoding/base64"
	"math"
	"strings"

	"github.com/kpol-dev/kpol/internal/value"
)

// The API server's defaulting code cannot be imported, so it is restated here
// by Go type, and a test holds it against a real server. A type's defaults are
// set before those of its fields.

type fields = map[string]any

// constants returns defaults that depend on nothing. All objects share the values.
func constants(values fields) func(*draft) {
	keys := value.Keys(values) // a slice is quicker to range over
	return func(d *draft) {
		for _, key := range keys {
			d.fill(key, values[key])
		}
	}
}

func all(steps ...func(*draft)) func(*draft) {
	return func(d *draft) {
		for _, step := range steps {
			step(d)
		}
	}
}

func inside(key string, change func(*draft)) func(*draft) {
	return func(d *draft) { d.edit(key, change) }
}

// defaultsOf returns the defaults of a type, or nil.
func defaultsOf(typeName string) func(*draft) {
	for _, family := range []func(string) func(*draft){
		podDefaults, volumeDefaults, workloadDefaults, coreDefaults, groupDefaults,
	} {
		if defaults := family(typeName); defaults != nil {
			return defaults
		}
	}
	return nil
}

func workloadDefaults(typeName string) func(*draft) {
	const one, history = int64(1), int64(10)
	switch typeName {
	case "apps/v1.DeploymentSpec":
		return all(constants(fields{"replicas": one, "revisionHistoryLimit": history, "progressDeadlineSeconds": int64(600)}),
			rollingUpdate("strategy", fields{"maxSurge": "25%", "maxUnavailable": "25%"}))
	case "apps/v1.DaemonSet":
		return inside("metadata", inside("annotations", constants(fields{"deprecated.daemonset.template.generation": "0"})))
	case "apps/v1.DaemonSetSpec":
		return all(constants(fields{"revisionHistoryLimit": history}),
			rollingUpdate("updateStrategy", fields{"maxSurge": int64(0), "maxUnavailable": one}))
	case "apps/v1.StatefulSetSpec":
		claimType := constants(fields{"apiVersion": "v1", "kind": "PersistentVolumeClaim"})
		return all(constants(fields{"replicas": one, "revisionHistoryLimit": history, "podManagementPolicy": "OrderedReady"}),
			inside("persistentVolumeClaimRetentionPolicy", constants(fields{"whenDeleted": "Retain", "whenScaled": "Retain"})),
			inside("updateStrategy", defaultStatefulSetStrategy),
			func(spec *draft) { spec.editItems("volumeClaimTemplates", claimType) })
	case "apps/v1.ReplicaSetSpec":
		return constants(fields{"replicas": one})
	case "core/v1.ReplicationController":
		return all(inheritTemplateLabels, inside("spec", func(spec *draft) {
			spec.fill("replicas", one)
			if labels := value.MapAt(spec.tree, "template", "metadata", "labels"); len(labels) > 0 {
				spec.fill("selector", labels)
			}
		}))
	case "batch/v1.Job": // a CronJob's job template does not get these
		return all(inheritTemplateLabels, inside("spec", defaultJobSpec))
	case "batch/v1.PodFailurePolicyOnPodConditionsPattern":
		return constants(fields{"status": "True"})
	case "batch/v1.CronJobSpec":
		return constants(fields{
			"concurrencyPolicy": "Allow", "suspend": false,
			"successfulJobsHistoryLimit": int64(3), "failedJobsHistoryLimit": one,
		})
	case "autoscaling/v1.HorizontalPodAutoscalerSpec":
		return constants(fields{"minReplicas": one})
	case "autoscaling/v2.HorizontalPodAutoscalerSpec":
		cpu := fields{"name": "cpu", "target": fields{"type": "Utilization", "averageUtilization": int64(80)}}
		return constants(fields{"minReplicas": one, "metrics": []any{fields{"type": "Resource", "resource": cpu}}})
	case "autoscaling/v2.HorizontalPodAutoscalerBehavior":
		pods := fields{"type": "Pods", "value": int64(4), "periodSeconds": int64(15)}
		percent := fields{"type": "Percent", "value": int64(100), "periodSeconds": int64(15)}
		return all(
			inside("scaleUp", constants(fields{
				"stabilizationWindowSeconds": int64(0), "selectPolicy": "Max", "policies": []any{pods, percent},
			})),
			inside("scaleDown", constants(fields{"selectPolicy": "Max", "policies": []any{percent}})))
	}
	return nil
}

func rollingUpdate(key string, limits fields) func(*draft) {
	whole := fields{"type": "RollingUpdate", "rollingUpdate": limits}
	fillLimits := constants(limits)
	return all(constants(fields{key: whole}), inside(key, func(strategy *draft) {
		strategy.fill("type", "RollingUpdate")
		if strategy.text("type") == "RollingUpdate" {
			strategy.edit("rollingUpdate", fillLimits)
		}
	}))
}

func defaultStatefulSetStrategy(strategy *draft) {
	if !strategy.has("type") {
		strategy.set("type", "RollingUpdate")
		strategy.fill("rollingUpdate", fields{})
	}
	if strategy.text("type") == "RollingUpdate" && strategy.has("rollingUpdate") {
		strategy.edit("rollingUpdate", func(d *draft) { d.fill("partition", int64(0)) })
	}
}

func inheritTemplateLabels(d *draft) {
	if labels := value.MapAt(d.tree, "spec", "template", "metadata", "labels"); len(labels) > 0 {
		d.edit("metadata", func(metadata *draft) { metadata.fill("labels", labels) })
	}
}

func defaultJobSpec(spec *draft) {
	if !spec.has("parallelism") {
		spec.fill("completions", int64(1))
		spec.set("parallelism", int64(1))
	}
	if spec.has("backoffLimitPerIndex") {
		spec.fill("backoffLimit", int64(math.MaxInt32))
	}
	if spec.has("podFailurePolicy") {
		spec.fill("podReplacementPolicy", "Failed")
	}
	spec.fill("backoffLimit", int64(6))
	spec.fill("podReplacementPolicy", "TerminatingOrFailed")
	spec.fill("completionMode", "NonIndexed")
	spec.fill("suspend", false)
	spec.fill("manualSelector", false)
}

func coreDefaults(typeName string) func(*draft) {
	switch typeName {
	case "core/v1.Namespace":
		return inside("metadata", labelNamespace)
	case "core/v1.NamespaceStatus":
		return constants(fields{"phase": "Active"})
	case "core/v1.Secret":
		return defaultSecret
	case "core/v1.ServiceSpec":
		return defaultServiceSpec
	case "core/v1.ServicePort":
		return func(port *draft) {
			port.fill("protocol", "TCP")
			port.fill("targetPort", port.tree["port"])
		}
	case "core/v1.EndpointPort":
		return constants(fields{"protocol": "TCP"})
	case "core/v1.PersistentVolumeSpec":
		return constants(fields{"persistentVolumeReclaimPolicy": "Retain", "volumeMode": "Filesystem"})
	case "core/v1.PersistentVolumeClaimSpec":
		return constants(fields{"volumeMode": "Filesystem"})
	case "core/v1.PersistentVolumeStatus", "core/v1.PersistentVolumeClaimStatus":
		return constants(fields{"phase": "Pending"})
	case "core/v1.LimitRangeItem":
		return defaultLimitRangeItem
	case "core/v1.NodeStatus":
		return func(status *draft) { status.fillMap("allocatable", "capacity") }
	}
	return nil
}

func labelNamespace(metadata *draft) {
	const label = "kubernetes.io/metadata.name"
	name := metadata.text("name")
	metadata.edit("labels", func(labels *draft) {
		if labels.text(label) != name && name != "" {
			labels.set(label, name)
		}
	})
}

func defaultSecret(secret *draft) {
	secret.fill("type", "Opaque")
	for key, v := range value.MapAt(secret.tree, "stringData") {
		text := value.Text(cmp.Or(v, any("")))
		secret.edit("data", func(data *draft) { data.set(key, base64.StdEncoding.EncodeToString([]byte(text))) })
	}
	secret.remove("stringData")
}

func defaultServiceSpec(spec *draft) {
	spec.fill("type", "ClusterIP")
	spec.fill("sessionAffinity", "None")
	if spec.text("sessionAffinity") == "ClientIP" {
		spec.edit("sessionAffinityConfig", inside("clientIP", constants(fields{"timeoutSeconds": int64(10800)})))
	} else {
		spec.remove("sessionAffinityConfig")
	}
	kind := spec.text("type")
	if kind == "NodePort" || kind == "LoadBalancer" || kind == "ClusterIP" && spec.has("externalIPs") {
		spec.fill("externalTrafficPolicy", "Cluster")
	}
	if kind != "ExternalName" {
		spec.fill("internalTrafficPolicy", "Cluster")
	}
	if kind == "LoadBalancer" {
		spec.fill("allocateLoadBalancerNodePorts", true)
	}
}

func defaultLimitRangeItem(item *draft) {
	if item.text("type") == "Container" {
		item.fillMap("default", "max")
		item.fillMap("defaultRequest", "default")
		item.fillMap("defaultRequest", "min")
	}
}

// fillMap gives the map under key the entries that only the map under from has.
func (d *draft) fillMap(key, from string) {
	source := value.MapAt(d.tree, from)
	d.edit(key, func(target *draft) {
		for name, v := range source {
			if _, ok := target.tree[name]; !ok {
				target.set(name, v)
			}
		}
	})
}

// groupDefaults covers the groups beyond core and the workloads.
func groupDefaults(typeName string) func(*draft) {
	const rbac = "rbac.authorization.k8s.io"
	matching := fields{"matchPolicy": "Equivalent", "namespaceSelector": fields{}, "objectSelector": fields{}}
	webhook := all(constants(matching), constants(fields{"failurePolicy": "Fail", "timeoutSeconds": int64(10)}))
	switch typeName {
	case "rbac/v1.RoleRef":
		return constants(fields{"apiGroup": rbac})
	case "rbac/v1.Subject":
		return func(subject *draft) {
			if kind := subject.text("kind"); kind == "User" || kind == "Group" {
				subject.fill("apiGroup", rbac)
			}
		}
	case "networking/v1.NetworkPolicySpec":
		return func(spec *draft) {
			if spec.has("egress") {
				spec.fill("policyTypes", []any{"Ingress", "Egress"})
			}
			spec.fill("policyTypes", []any{"Ingress"})
		}
	case "networking/v1.NetworkPolicyPort":
		return constants(fields{"protocol": "TCP"})
	case "networking/v1.IngressClassParametersReference":
		return constants(fields{"scope": "Cluster"})
	case "discovery/v1.EndpointPort":
		return constants(fields{"name": "", "protocol": "TCP"})
	case "scheduling/v1.PriorityClass":
		return constants(fields{"preemptionPolicy": "PreemptLowerPriority"})
	case "storage/v1.StorageClass":
		return constants(fields{"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"})
	case "storage/v1.CSIDriverSpec":
		return constants(fields{
			"attachRequired": true, "podInfoOnMount": false, "storageCapacity": false, "requiresRepublish": false,
			"seLinuxMount": false, "fsGroupPolicy": "ReadWriteOnceWithFSType", "volumeLifecycleModes": []any{"Persistent"},
		})
	case "admissionregistration/v1.ValidatingWebhook":
		return webhook
	case "admissionregistration/v1.MutatingWebhook":
		return all(webhook, constants(fields{"reinvocationPolicy": "Never"}))
	case "admissionregistration/v1.RuleWithOperations", "admissionregistration/v1.NamedRuleWithOperations":
		return constants(fields{"scope": "*"})
	case "admissionregistration/v1.ServiceReference", "apiextensions/v1.ServiceReference":
		return constants(fields{"port": int64(443)})
	case "admissionregistration/v1.MatchResources":
		return constants(matching)
	case "admissionregistration/v1.ValidatingAdmissionPolicySpec", "admissionregistration/v1.MutatingAdmissionPolicySpec":
		return constants(fields{"failurePolicy": "Fail"})
	case "apiextensions/v1.CustomResourceDefinition":
		return defaultCRD
	}
	return nil
}

func defaultCRD(crd *draft) {
	crd.edit("spec", func(spec *draft) {
		spec.fill("conversion", fields{"strategy": "None"})
		spec.edit("names", func(names *draft) {
			if kind := names.text("kind"); kind != "" {
				names.fill("singular", strings.ToLower(kind))
				names.fill("listKind", kind+"List")
			}
		})
	})
	for _, v := range value.ListAt(crd.tree, "spec", "versions") {
		if value.At[bool](v, "storage") {
			crd.edit("status", constants(fields{"storedVersions": []any{value.StringAt(v, "name")}}))
		}
	}
}
