package kube

import (
	"slices"
	"sync"

	"github.com/kpol-dev/kpol/internal/value"
)

// Admit adds what the API server's default admission plugins add to a new object before webhooks see it.
func Admit(o *Object) *Object {
	switch o.GroupKind().String() {
	case "PersistentVolumeClaim":
		return withItem(o, "kubernetes.io/pvc-protection", "metadata", "finalizers")
	case "PersistentVolume":
		return withItem(o, "kubernetes.io/pv-protection", "metadata", "finalizers")
	case "Node":
		return withItem(o, fields{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}, "spec", "taints")
	}
	return admitPod(o)
}

func withItem(o *Object, item any, path ...string) *Object {
	list := value.ListAt(o.Tree(), path...)
	if slices.ContainsFunc(list, func(other any) bool { return value.Equal(item, other) }) {
		return o
	}
	return o.With(append(slices.Clip(list), item), path...)
}

// admitPod leaves out the randomly named token volume.
func admitPod(o *Object) *Object {
	if o.Group != "" || o.Kind != "Pod" {
		return o
	}
	pod := draft{tree: o.Tree()}
	pod.edit("spec", func(spec *draft) {
		aliasServiceAccount(spec)
		spec.fill("serviceAccountName", "default")
		aliasServiceAccount(spec)
		admitPriority(spec)
		admitTolerations(spec)
	})
	if !pod.changed {
		return o
	}
	return o.WithTree(pod.tree)
}

// admitPriority knows the classes that every cluster has, and leaves a Pod of another class alone.
func admitPriority(spec *draft) {
	var priority int64
	switch spec.text("priorityClassName") {
	case "":
	case "system-cluster-critical":
		priority = 2000000000
	case "system-node-critical":
		priority = 2000001000
	default:
		return
	}
	if spec.tree["priority"] == nil {
		spec.set("priority", priority)
	}
	spec.fill("preemptionPolicy", "PreemptLowerPriority")
}

var defaultTolerations = sync.OnceValue(func() []any {
	toleration := func(taint string) any {
		return fields{"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": int64(300)}
	}
	return []any{toleration("node.kubernetes.io/not-ready"), toleration("node.kubernetes.io/unreachable")}
})

func admitTolerations(spec *draft) {
	spec.fill("tolerations", defaultTolerations())
	for _, toleration := range defaultTolerations() {
		present := value.ListAt(spec.tree, "tolerations")
		covers := func(other any) bool {
			key, effect := value.StringAt(other, "key"), value.StringAt(other, "effect")
			return (key == "" || key == value.StringAt(toleration, "key")) && (effect == "" || effect == "NoExecute")
		}
		if !slices.ContainsFunc(present, covers) {
			spec.set("tolerations", append(slices.Clip(present), toleration))
		}
	}
}
