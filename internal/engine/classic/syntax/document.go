// Package syntax parses the kyverno.io kinds into typed trees in which each part knows its
// position. The compiler and lint read the same tree, and nobody writes to it. Parsing
// refuses only what has the wrong shape, and returns what it could read all the same.
//
// The small languages parse themselves: see match.Spec, pattern.Spec, cond.Spec and
// vars.EntrySpec. A field in one of them is first decoded as JSON into an embedded raw
// struct, and then parsed into the exported field of the same name, which hides it.
package syntax

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/diag/decode"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Group is the API group of the classic kinds.
const Group = "kyverno.io"

// Kind tells which Parse function takes an object.
type Kind uint8

// The kinds. A namespaced kind and its cluster-wide twin are one.
const (
	Other Kind = iota
	PolicyKind
	CleanupKind
	ExceptionKind
	GlobalKind
)

// KindOf returns Other for an object that is of no classic kind.
func KindOf(o *kube.Object) Kind {
	if o.Group != Group {
		return Other
	}
	switch o.Kind {
	case "ClusterPolicy", "Policy":
		return PolicyKind
	case "ClusterCleanupPolicy", "CleanupPolicy":
		return CleanupKind
	case "PolicyException":
		return ExceptionKind
	case "GlobalContextEntry":
		return GlobalKind
	}
	return Other
}

func (k Kind) servedVersions() []string {
	switch k {
	case PolicyKind:
		return []string{"v1", "v2beta1"}
	case GlobalKind:
		return []string{"v2", "v2beta1", "v2alpha1"}
	default:
		return []string{"v2", "v2beta1"}
	}
}

// document is the envelope of every kind.
type document[Spec any] struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       Spec              `json:"spec" required:"true"`
	Status     any               `json:"status"`
}

// decodeSpec decodes a document strictly and returns its spec.
func decodeSpec[Spec any](doc *kube.Object) (*Spec, diag.List) {
	var decoded document[Spec]
	problems := decode.Strict(doc.Tree(), &decoded, doc.Pos())
	if served := KindOf(doc).servedVersions(); !slices.Contains(served, doc.Version) {
		problems.Errorf(doc.Pos().Field("apiVersion"), diag.CodeValue,
			"%s is served as %s/%s, not as %s", doc.Kind, Group, strings.Join(served, " and "), doc.Version)
	}
	return &decoded.Spec, problems
}
