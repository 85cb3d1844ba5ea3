package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// guessPlural follows the English rules that CRD generators use.
func guessPlural(kind string) string {
	name := strings.ToLower(kind)
	ends := func(suffix string) bool { return strings.HasSuffix(name, suffix) }
	switch {
	case name == "" || name == "endpoints":
		return name
	case ends("s") || ends("x") || ends("ch") || ends("sh"):
		return name + "es"
	case ends("y") && !ends("ay") && !ends("ey") && !ends("oy"):
		return name[:len(name)-1] + "ies"
	}
	return name + "s"
}

// guessNamespaced gives the likely scope of a kind whose CRD is not at hand.
func guessNamespaced(kind schema.GroupKind) bool {
	// "Cluster" alone is a namespaced kind of Cluster API and of several database operators.
	if strings.HasPrefix(kind.Kind, "Cluster") && kind.Kind != "Cluster" {
		return strings.HasSuffix(kind.Group, "cluster.x-k8s.io")
	}
	switch kind.Group {
	case "constraints.gatekeeper.sh", "templates.gatekeeper.sh", "mutations.gatekeeper.sh",
		"karpenter.sh", "karpenter.k8s.aws", "pkg.crossplane.io", "apiextensions.crossplane.io",
		"config.openshift.io", "project.openshift.io", "policy.networking.k8s.io":
		return false
	}
	switch kind.Kind {
	case "GatewayClass", "VolumeSnapshotClass", "VolumeSnapshotContent", "PodSecurityPolicy",
		"SecurityContextConstraints", "CiliumClusterwideNetworkPolicy", "GlobalNetworkPolicy", "GlobalNetworkSet":
		return false
	}
	return true
}
