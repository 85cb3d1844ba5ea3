package kube

import (
	"reflect"
	"strings"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// apiGroup lists kinds as words: a kind, then each of its subresources after a slash.
type apiGroup struct {
	name, versions      string
	namespaced, cluster string
}

// builtinGroups is what a cluster with Kyverno installed serves.
func builtinGroups() []apiGroup {
	return []apiGroup{
		{
			"", "v1",
			`Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim/status PodTemplate Secret
			Pod/attach/binding/ephemeralcontainers/eviction/exec/log/portforward/proxy/resize/status
			ReplicationController/scale/status ResourceQuota/status Service/proxy/status ServiceAccount/token`,
			"ComponentStatus Namespace/finalize/status Node/proxy/status PersistentVolume/status",
		},
		{"admissionregistration.k8s.io", "v1", "", `MutatingWebhookConfiguration ValidatingWebhookConfiguration
			ValidatingAdmissionPolicy/status ValidatingAdmissionPolicyBinding`},
		{"admissionregistration.k8s.io", "v1 v1beta1 v1alpha1", "", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"},
		{"apiextensions.k8s.io", "v1", "", "CustomResourceDefinition/status"},
		{"apiregistration.k8s.io", "v1", "", "APIService/status"},
		{"apps", "v1", `ControllerRevision DaemonSet/status Deployment/scale/status ReplicaSet/scale/status
			StatefulSet/scale/status`, ""},
		{"authentication.k8s.io", "v1", "", "SelfSubjectReview TokenReview"},
		{
			"authorization.k8s.io", "v1", "LocalSubjectAccessReview",
			"SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview",
		},
		{"autoscaling", "v2 v1", "HorizontalPodAutoscaler/status", ""},
		{"batch", "v1", "CronJob/status Job/status", ""},
		{"certificates.k8s.io", "v1", "", "CertificateSigningRequest/approval/status"},
		{"coordination.k8s.io", "v1", "Lease", ""},
		{"discovery.k8s.io", "v1", "EndpointSlice", ""},
		{"events.k8s.io", "v1", "Event", ""},
		{"flowcontrol.apiserver.k8s.io", "v1", "", "FlowSchema/status PriorityLevelConfiguration/status"},
		{"networking.k8s.io", "v1", "Ingress/status NetworkPolicy", "IngressClass IPAddress ServiceCIDR/status"},
		{"node.k8s.io", "v1", "", "RuntimeClass"},
		{"policy", "v1", "PodDisruptionBudget/status", ""},
		{"rbac.authorization.k8s.io", "v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"},
		{"resource.k8s.io", "v1", "ResourceClaim/status ResourceClaimTemplate", "DeviceClass ResourceSlice"},
		{"scheduling.k8s.io", "v1", "", "PriorityClass"},
		{
			"storage.k8s.io", "v1", "CSIStorageCapacity",
			"CSIDriver CSINode StorageClass VolumeAttachment/status VolumeAttributesClass",
		},

		{"kyverno.io", "v1 v2beta1", "Policy/status", "ClusterPolicy/status"},
		{"kyverno.io", "v2 v2beta1", "CleanupPolicy/status PolicyException", "ClusterCleanupPolicy/status"},
		{"kyverno.io", "v2 v2beta1 v2alpha1", "", "GlobalContextEntry/status"},
		{"kyverno.io", "v2", "UpdateRequest/status", ""},
		{
			"policies.kyverno.io", "v1 v1beta1 v1alpha1", "PolicyException",
			`DeletingPolicy/status GeneratingPolicy/status ImageValidatingPolicy/status MutatingPolicy/status
			ValidatingPolicy/status`,
		},
		{"policies.kyverno.io", "v1 v1beta1", `NamespacedDeletingPolicy/status NamespacedGeneratingPolicy/status
			NamespacedImageValidatingPolicy/status NamespacedMutatingPolicy/status NamespacedValidatingPolicy/status`, ""},
		{"reports.kyverno.io", "v1", "EphemeralReport", "ClusterEphemeralReport"},
		{"wgpolicyk8s.io", "v1alpha2", "PolicyReport", "ClusterPolicyReport"},
		{"openreports.io", "v1alpha1", "Report", "ClusterReport"},
	}
}

var builtins = sync.OnceValue(func() *Catalog {
	c := &Catalog{definitions: map[schema.GroupKind]*definition{}, byPlural: map[schema.GroupResource]*definition{}}
	for _, group := range builtinGroups() {
		versions := strings.Fields(group.versions)
		for namespaced, words := range map[bool]string{true: group.namespaced, false: group.cluster} {
			for word := range strings.FieldsSeq(words) {
				names := strings.Split(word, "/")
				def := &definition{
					GroupKind: schema.GroupKind{Group: group.name, Kind: names[0]},
					plural:    guessPlural(names[0]), namespaced: namespaced,
				}
				for _, name := range versions {
					def.versions = append(def.versions, version{name: name, subresources: names[1:]})
				}
				c.add(def)
			}
		}
	}
	return c
})

// goTypes holds the Go type of each kind that is not a custom resource.
var goTypes = sync.OnceValue(func() map[schema.GroupVersionKind]reflect.Type {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		admissionregistrationv1.AddToScheme, apiextensionsv1.AddToScheme, appsv1.AddToScheme,
		authenticationv1.AddToScheme, authorizationv1.AddToScheme, autoscalingv1.AddToScheme,
		autoscalingv2.AddToScheme, batchv1.AddToScheme, certificatesv1.AddToScheme, coordinationv1.AddToScheme,
		corev1.AddToScheme, discoveryv1.AddToScheme, eventsv1.AddToScheme, flowcontrolv1.AddToScheme,
		networkingv1.AddToScheme, nodev1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme,
		resourcev1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme,
	)
	if err := builder.AddToScheme(scheme); err != nil {
		panic(err) // only if the linked API packages contradict each other
	}
	return scheme.AllKnownTypes()
})

// SubresourceOf returns the parent and subresource that a payload kind implies,
// as PodExecOptions implies Pod/exec. A Scale has many parents, so it implies none.
func SubresourceOf(gvk schema.GroupVersionKind) (parent Kind, subresource string, ok bool) {
	kind := "Pod"
	switch gvk.GroupKind() {
	case schema.GroupKind{Kind: "PodAttachOptions"}:
		subresource = "attach"
	case schema.GroupKind{Kind: "PodExecOptions"}:
		subresource = "exec"
	case schema.GroupKind{Kind: "PodPortForwardOptions"}:
		subresource = "portforward"
	case schema.GroupKind{Kind: "PodProxyOptions"}:
		subresource = "proxy"
	case schema.GroupKind{Kind: "Binding"}:
		subresource = "binding"
	case schema.GroupKind{Group: "policy", Kind: "Eviction"}:
		subresource = "eviction"
	case schema.GroupKind{Kind: "NodeProxyOptions"}:
		kind, subresource = "Node", "proxy"
	case schema.GroupKind{Kind: "ServiceProxyOptions"}:
		kind, subresource = "Service", "proxy"
	case schema.GroupKind{Group: "authentication.k8s.io", Kind: "TokenRequest"}:
		kind, subresource = "ServiceAccount", "token"
	default:
		return Kind{}, "", false
	}
	parentKind := schema.GroupKind{Kind: kind}
	return builtins().definitions[parentKind].in("v1"), subresource, true
}
