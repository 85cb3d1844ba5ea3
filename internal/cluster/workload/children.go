package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/storage/names"
	daemon "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/typed"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file says what each of Kubernetes' controllers creates. Theirs is code that
// needs a client, so it is restated here, and a test holds it against the real ones.

// child is the first of the objects of one sort that a controller creates for a parent.
type child struct {
	object  *kube.Object
	account string     // of the controller
	from    value.Path // the parent's template for it; nil if it has the parent's own fields
	count   int64      // how many the parent has at once
}

// surroundings are what a controller knows beside the parent.
type surroundings struct {
	now time.Time
	// claims returns the PersistentVolumeClaims of the parent's namespace.
	claims func() []*kube.Object
}

// hashLength is that of most hashes of a template, and the greatest: a name that is too long only at times is too long.
const hashLength = 10

var podTemplate = value.Path{"spec", "template"}

// controllerOf returns what makes the children of a kind, or nil if it has none.
func controllerOf(o *kube.Object) func(*kube.Object, surroundings) []child {
	switch o.Kind + "." + o.Version + "." + o.Group {
	case "Deployment.v1.apps":
		return ofDeployment
	case "ReplicaSet.v1.apps":
		return ofReplicas("replicaset-controller")
	case "ReplicationController.v1.":
		return ofReplicas("replication-controller")
	case "StatefulSet.v1.apps":
		return ofStatefulSet
	case "DaemonSet.v1.apps":
		return ofDaemonSet
	case "CronJob.v1.batch", "CronJob.v1beta1.batch":
		return ofCronJob
	case "Job.v1.batch":
		return ofJob
	case "Pod.v1.":
		return ofPod
	}
	return nil
}

// draft is a child under construction.
type draft struct {
	parent *kube.Object
	tree   map[string]any
}

// newDraft starts from the labels, annotations and spec of a template.
func newDraft(parent *kube.Object, apiVersion, kind string, template map[string]any) *draft {
	metadata := map[string]any{"namespace": parent.Namespace, "ownerReferences": []any{map[string]any{
		"apiVersion": parent.APIVersion(), "kind": parent.Kind, "name": parent.Name, "uid": parent.UID(), "controller": true, "blockOwnerDeletion": true,
	}}}
	for _, field := range []string{"labels", "annotations"} {
		if entries := value.MapAt(template, "metadata", field); entries != nil {
			metadata[field] = entries
		}
	}
	return &draft{parent, map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": template["spec"]}}
}

func newPod(parent *kube.Object) *draft {
	template := value.MapAt(parent.Tree(), podTemplate...)
	pod := newDraft(parent, "v1", "Pod", template)
	if finalizers := value.ListAt(template, "metadata", "finalizers"); finalizers != nil {
		pod.set(finalizers, "metadata", "finalizers")
	}
	prefix := parent.Name + "-"
	if len(prefix) > validation.DNS1123SubdomainMaxLength {
		prefix = parent.Name
	}
	pod.set(prefix, "metadata", "generateName")
	return pod
}

func (d *draft) set(v any, path ...string) { d.tree = value.With(d.tree, v, path...) }
func (d *draft) label(key, text string)    { d.set(text, "metadata", "labels", key) }
func (d *draft) annotate(key, text string) { d.set(text, "metadata", "annotations", key) }

// child keeps the parent's place, by which lookups tell roots apart.
func (d *draft) child(account string, from value.Path, count int64) child {
	o := kube.New(d.tree, d.parent.Source)
	o.Rendering = d.parent.Rendering
	return child{o, account, from, max(count, 0)}
}

func replicasOf(o *kube.Object) int64 { return value.At[int64](o.Tree(), "spec", "replicas") }

func ofDeployment(o *kube.Object, _ surroundings) []child {
	spec, hash, replicas := value.MapAt(o.Tree(), "spec"), o.Token(hashLength), replicasOf(o)
	template := value.With(value.MapAt(spec, "template"), hash, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
	set := newDraft(o, "apps/v1", "ReplicaSet", map[string]any{
		"metadata": map[string]any{
			"labels":      value.MapAt(template, "metadata", "labels"),
			"annotations": value.Without(o.Annotations(), corev1.LastAppliedConfigAnnotation),
		},
		"spec": map[string]any{
			"replicas": replicas, "minReadySeconds": spec["minReadySeconds"], "template": template,
			"selector": value.With(value.MapAt(spec, "selector"), hash, "matchLabels", appsv1.DefaultDeploymentUniqueLabelKey),
		},
	})
	set.set(o.Name[:min(len(o.Name), validation.DNS1123SubdomainMaxLength-1-hashLength)]+"-"+hash, "metadata", "name")
	set.annotate("deployment.kubernetes.io/revision", "1")
	set.annotate("deployment.kubernetes.io/desired-replicas", strconv.FormatInt(replicas, 10))
	set.annotate("deployment.kubernetes.io/max-replicas", strconv.FormatInt(replicas+surgeOf(o), 10))
	if spec["paused"] == true {
		replicas = 0
	}
	return []child{set.child("deployment-controller", nil, min(replicas, 1))}
}

// surgeOf returns how many Pods a rollout may have beyond the wanted ones.
func surgeOf(o *kube.Object) int64 {
	strategy, replicas := "strategy", replicasOf(o)
	if o.Kind == "DaemonSet" {
		strategy, replicas = "updateStrategy", 1
	}
	written, _ := value.Lookup(o.Tree(), "spec", strategy, "rollingUpdate", "maxSurge")
	surge, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(value.Text(written))), int(replicas), true) // 0 if there is none
	return int64(surge)
}

func ofReplicas(account string) func(*kube.Object, surroundings) []child {
	return func(o *kube.Object, _ surroundings) []child {
		return []child{newPod(o).child(account, podTemplate, replicasOf(o))}
	}
}

func ofStatefulSet(o *kube.Object, around surroundings) (children []child) {
	const account = "statefulset-controller"
	spec, pod := value.MapAt(o.Tree(), "spec"), newPod(o)
	first, replicas := value.At[int64](spec, "ordinals", "start"), replicasOf(o)
	name := fmt.Sprintf("%s-%d", o.Name, first)
	pod.set(name, "metadata", "name")
	pod.set(name, "spec", "hostname")
	pod.set(spec["serviceName"], "spec", "subdomain")
	pod.label(appsv1.StatefulSetPodNameLabel, name)
	pod.label(appsv1.PodIndexLabel, strconv.FormatInt(first, 10))
	pod.label(appsv1.ControllerRevisionHashLabelKey, o.Name+"-"+o.Token(hashLength))

	var claimed []any
	volumes := slices.Clone(value.ListAt(pod.tree, "spec", "volumes"))
	for i, template := range value.ListAt(spec, "volumeClaimTemplates") {
		volume := value.StringAt(template, "metadata", "name")
		claimed = append(claimed, map[string]any{"name": volume, "persistentVolumeClaim": map[string]any{"claimName": volume + "-" + name}})
		volumes = slices.DeleteFunc(volumes, func(v any) bool { return value.StringAt(v, "name") == volume })

		prefix := volume + "-" + o.Name + "-"
		ordinal, missing := missingClaims(around.claims(), prefix, first, replicas)
		if missing == 0 && replicas > 0 {
			continue
		}
		claim := &draft{o, value.Merge(value.MapAt(template), map[string]any{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": map[string]any{
			"name": prefix + strconv.FormatInt(ordinal, 10), "namespace": o.Namespace, "labels": value.Copy(value.MapAt(spec, "selector", "matchLabels")),
		}})}
		children = append(children, claim.child(account, value.Path{"spec", "volumeClaimTemplates"}.Index(i), missing))
	}
	pod.set(append(claimed, volumes...), "spec", "volumes")
	return append(children, pod.child(account, podTemplate, replicas))
}

// missingClaims returns the first ordinal that has no claim yet, and how many have none.
func missingClaims(claims []*kube.Object, prefix string, first, replicas int64) (ordinal, missing int64) {
	existing := map[int64]bool{}
	for _, claim := range claims {
		suffix, fits := strings.CutPrefix(claim.Name, prefix)
		if n, err := strconv.ParseInt(suffix, 10, 64); fits && err == nil && n >= first && n < first+replicas {
			existing[n] = true
		}
	}
	for ordinal = first; existing[ordinal]; {
		ordinal++
	}
	return ordinal, replicas - int64(len(existing))
}

// someNode stands for the node of a DaemonSet's Pod.
const someNode = "node"

func ofDaemonSet(o *kube.Object, _ surroundings) []child {
	pod := newPod(o)
	pod.label(appsv1.DefaultDaemonSetUniqueLabelKey, o.Token(hashLength))
	pod.label("pod-template-generation", o.Annotations().Get(appsv1.DeprecatedTemplateGeneration))
	spec := typed.As[corev1.PodSpec](value.MapAt(pod.tree, "spec"))
	daemon.AddOrUpdateDaemonPodTolerations(spec)
	spec.Affinity = daemon.ReplaceDaemonSetPodNodeNameNodeAffinity(spec.Affinity, someNode)
	pod.set(typed.Tree(spec, nil), "spec")
	return []child{pod.child("daemon-set-controller", podTemplate, 1)}
}

func ofCronJob(o *kube.Object, around surroundings) []child {
	spec, scheduled := value.MapAt(o.Tree(), "spec"), around.now.Truncate(time.Minute).UTC()
	job := newDraft(o, "batch/v1", "Job", value.MapAt(spec, "jobTemplate"))
	job.set(fmt.Sprintf("%s-%d", o.Name, scheduled.Unix()/60), "metadata", "name")
	if zone, err := time.LoadLocation(value.StringAt(spec, "timeZone")); err == nil {
		scheduled = scheduled.In(zone)
	}
	job.annotate(batchv1.CronJobScheduledTimestampAnnotation, scheduled.Format(time.RFC3339))
	count := int64(1)
	if spec["suspend"] == true {
		count = 0
	}
	return []child{job.child("cronjob-controller", value.Path{"spec", "jobTemplate"}, count)}
}

func ofJob(o *kube.Object, _ surroundings) []child {
	spec, pod := value.MapAt(o.Tree(), "spec"), newPod(o)
	if manager := value.StringAt(spec, "managedBy"); manager != "" && manager != batchv1.JobControllerName {
		return nil
	}
	if finalizers := value.ListAt(pod.tree, "metadata", "finalizers"); !slices.Contains(finalizers, any(batchv1.JobTrackingFinalizer)) {
		pod.set(append(slices.Clip(finalizers), batchv1.JobTrackingFinalizer), "metadata", "finalizers")
	}
	if spec["completionMode"] == string(batchv1.IndexedCompletion) {
		addIndex(pod)
	}
	count := value.At[int64](spec, "parallelism")
	if completions, ok := spec["completions"].(int64); ok {
		count = min(count, completions)
	}
	if spec["suspend"] == true || hasEnded(o) {
		count = 0
	}
	return []child{pod.child("job-controller", podTemplate, count)}
}

func hasEnded(job *kube.Object) bool {
	return slices.ContainsFunc(value.ListAt(job.Tree(), "status", "conditions"), func(condition any) bool {
		kind := batchv1.JobConditionType(value.StringAt(condition, "type"))
		return (kind == batchv1.JobComplete || kind == batchv1.JobFailed) && value.StringAt(condition, "status") == "True"
	})
}

// addIndex makes a Pod the first of an indexed Job.
func addIndex(pod *draft) {
	const variable, suffix = "JOB_COMPLETION_INDEX", "-0-"
	job := pod.parent
	pod.set(job.Name[:min(len(job.Name), names.MaxGeneratedNameLength-len(suffix))]+suffix, "metadata", "generateName")
	pod.set(job.Name+"-0", "spec", "hostname")
	pod.label(batchv1.JobCompletionIndexAnnotation, "0")
	pod.annotate(batchv1.JobCompletionIndexAnnotation, "0")
	if _, counted := job.Lookup("spec", "backoffLimitPerIndex"); counted {
		pod.annotate(batchv1.JobIndexFailureCountAnnotation, "0")
	}
	index := map[string]any{"name": variable, "valueFrom": map[string]any{"fieldRef": map[string]any{
		"fieldPath": "metadata.labels['" + batchv1.JobCompletionIndexAnnotation + "']",
	}}}
	for _, group := range []string{"initContainers", "containers"} {
		for i, container := range value.ListAt(pod.tree, "spec", group) {
			if env := value.ListAt(container, "env"); !slices.ContainsFunc(env, func(v any) bool { return value.StringAt(v, "name") == variable }) {
				pod.set(append(slices.Clip(env), index), value.Path{"spec", group}.Index(i).Field("env")...)
			}
		}
	}
}

func ofPod(o *kube.Object, around surroundings) (children []child) {
	volumes, _ := o.Lookup("spec", "volumes")
	for i, volume := range value.ListAt(volumes) {
		template, name := value.MapAt(volume, "ephemeral", "volumeClaimTemplate"), o.Name+"-"+value.StringAt(volume, "name")
		if template == nil || slices.ContainsFunc(around.claims(), func(claim *kube.Object) bool { return claim.Name == name }) {
			continue
		}
		claim := newDraft(o, "v1", "PersistentVolumeClaim", template)
		claim.set(name, "metadata", "name")
		children = append(children, claim.child("ephemeral-volume-controller", value.Path{"spec", "volumes"}.Index(i).Field("ephemeral", "volumeClaimTemplate"), 1))
	}
	return children
}
