package registry

import (
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiextensions-apiserver/pkg/crdserverscheme"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

type customKey struct {
	crd     *kube.Object
	version string
}

// customs is shared by all clusters, since they share their CRDs and compiling one is slow.
var customs sync.Map // customKey to func() *Resource

func custom(catalog *kube.Catalog, gvk schema.GroupVersionKind) *Resource {
	key := customKey{catalog.CRD(gvk.GroupKind()), gvk.Version}
	if key.crd == nil {
		return nil
	}
	known, ok := customs.Load(key)
	if !ok {
		known, _ = customs.LoadOrStore(key, sync.OnceValue(func() *Resource { return newCustom(key.crd, catalog.Kind(gvk)) }))
	}
	return known.(func() *Resource)()
}

// newCustom returns nil if the CRD has no usable schema for the version, which is the CRD's own refusal.
func newCustom(written *kube.Object, kind kube.Kind) *Resource {
	definitions := builtIn(written.GVK())
	if definitions == nil {
		return nil
	}
	crd := definitions.Decode(written).Value.(*apiextensions.CustomResourceDefinition)
	rules, err := apiextensions.GetSchemaForVersion(crd, kind.Version)
	if err != nil || rules == nil || rules.OpenAPIV3Schema == nil {
		return nil
	}
	root := rules.OpenAPIV3Schema
	structure, err := structural.NewStructural(root)
	if err != nil || defaulting.PruneDefaults(structure) != nil {
		return nil
	}
	validator, _, err := validation.NewSchemaValidator(root)
	if err != nil {
		return nil
	}
	subresources, _ := apiextensions.GetSubresourcesForVersion(crd, kind.Version)
	if subresources == nil {
		subresources = &apiextensions.CustomResourceSubresources{}
	}
	return &Resource{kind: kind, codec: customCodec{structure}, strategy: sync.OnceValue(func() strategy {
		return customresource.NewStrategy(crdserverscheme.NewUnstructuredObjectTyper(), kind.Namespaced, kind.GroupVersionKind,
			validator, nil, structure, subresources.Status, subresources.Scale, nil)
	})}
}

// customCodec is that of a kind that a CRD defines.
type customCodec struct{ structure *structural.Structural }

func (c customCodec) decode(shared map[string]any) (runtime.Object, []string, error) {
	tree := value.MapAt(value.Clone(shared))
	failure, unknown := objectmeta.CoerceWithOptions(nil, tree, c.structure, true, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if failure != nil {
		return nil, nil, failure
	}
	unknown = append(unknown, pruning.PruneWithOptions(tree, c.structure, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(tree, c.structure)
	defaulting.Default(tree, c.structure)
	return &unstructured.Unstructured{Object: tree}, unknown, nil
}

func (customCodec) encode(o runtime.Object, _ map[string]any) map[string]any {
	return value.MapAt(value.Clone(o.(*unstructured.Unstructured).Object))
}
