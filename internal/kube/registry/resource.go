// Package registry does to an object what the API server's own code does between
// admission's steps: decode, default, prepare, validate and convert. The work is that of
// Kubernetes' libraries; this package finds the part that fits a kind, and leads each
// complaint back to a field. A Resource is safe for concurrent use, and a Form is not.
package registry

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Resource is a kind in one version, whose schema is at hand.
type Resource struct {
	kind  kube.Kind
	codec codec
	// strategy is nil for what is sent to a server but never stored.
	strategy func() strategy
}

// codec turns trees into the values that the server works on, and back.
type codec interface {
	// decode also sets the defaults. It drops the fields that it does not know, and names them.
	decode(tree map[string]any) (decoded runtime.Object, unknown []string, err error)
	// encode may share parts with like, which may be nil.
	encode(o runtime.Object, like map[string]any) map[string]any
}

type strategy interface {
	rest.RESTCreateStrategy
	rest.RESTUpdateStrategy
}

// For returns the resource of a kind, or nil if neither Kubernetes nor a CRD gives its schema.
func For(catalog *kube.Catalog, gvk schema.GroupVersionKind) *Resource {
	if resource := builtIn(gvk); resource != nil {
		return resource
	}
	return custom(catalog, gvk)
}

// Default returns an object as a mutating webhook sees it: with the server's defaults,
// and without unknown fields. A field of the wrong type stays as it is written.
func Default(catalog *kube.Catalog, o *kube.Object) *kube.Object {
	if resource := For(catalog, o.GVK()); resource != nil && !IsEncrypted(o) {
		return resource.Decode(o).Object()
	}
	return withoutEmptyMetadata(o)
}

// IsEncrypted reports whether SOPS wrote an object, so that a server gets other content than the file has.
func IsEncrypted(o *kube.Object) bool { return value.StringAt(o.Tree(), "sops", "mac") != "" }

// withoutEmptyMetadata does what a server does to any kind.
func withoutEmptyMetadata(o *kube.Object) *kube.Object {
	for key, field := range value.MapAt(o.Tree(), "metadata") {
		switch value.TypeName(field) {
		case "map", "list":
			if len(value.MapAt(field))+len(value.ListAt(field)) > 0 {
				continue
			}
		default:
			if field != nil && field != "" {
				continue
			}
		}
		o = o.WithTree(value.Without(o.Tree(), "metadata", key))
	}
	return o
}
