package input

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file knows which objects admission reads to judge others. Where it cannot tell, it says that it does.

// readers are the objects whose verdict can rest on another. All of these objects are in their namespaces.
type readers struct {
	among   cluster.Query
	include func(*kube.Object) bool // nil if there are none
}

func anyObject(*kube.Object) bool { return true }

// readersOf returns those for which a policy, a selector or the API server reads an object.
func readersOf(read *kube.Object, policies lookups, catalog *kube.Catalog) readers {
	if policies.cover(read, catalog) {
		return readers{include: anyObject}
	}
	home := cluster.Query{Namespace: homeOf(read)}
	switch read.GroupKind().String() {
	case "CustomResourceDefinition.apiextensions.k8s.io":
		group, kind := value.StringAt(read.Tree(), "spec", "group"), value.StringAt(read.Tree(), "spec", "names", "kind")
		return readers{cluster.Query{Kind: kind}, func(o *kube.Object) bool { return o.Group == group && o.Kind == kind }}
	case "Namespace", "LimitRange", "ResourceQuota":
		return readers{home, func(o *kube.Object) bool { return o.Namespace == home.Namespace }}
	case "ServiceAccount":
		return readers{home, func(o *kube.Object) bool {
			return o.Namespace == read.Namespace && (read.Name == "default" || strings.Contains(value.JSON(o.Tree()["spec"]), value.JSON(read.Name)))
		}}
	case "Service":
		return rivalsForNodePorts(read)
	case "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io":
		return readers{include: anyObject} // it may be, or have been, the default
	}
	return readers{}
}

func rivalsForNodePorts(service *kube.Object) readers {
	taken := slices.DeleteFunc(registry.AskedNodePorts(service), func(port int32) bool { return port == 0 })
	if len(taken) == 0 {
		return readers{}
	}
	return readers{cluster.Query{Kind: service.Kind}, func(o *kube.Object) bool {
		return slices.ContainsFunc(registry.AskedNodePorts(o), func(port int32) bool { return slices.Contains(taken, port) })
	}}
}

// share stands for the objects that draw on the same part of a quota.
type share struct{ namespace, kind string }

func shareOf(o *kube.Object) share {
	if _, hasPods := kube.PodSpecPath(o.Kind); hasPods || o.Kind == "PersistentVolumeClaim" {
		return share{o.Namespace, "Pod"}
	}
	return share{o.Namespace, o.Kind}
}
