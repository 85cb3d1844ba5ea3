package celenv

import (
	"fmt"
	"net/http"
	"path"
	"slices"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// resourceFunctions name a resource by apiVersion and plural, or by the result
// of ToGVR. Without a namespace argument they use the policy's namespace.
func resourceFunctions() []cel.EnvOption {
	text, dyn := cel.StringType, cel.DynType
	receiver, gvr := receiverType("resource"), cel.OpaqueType("kyverno.GVR")
	options := []cel.EnvOption{
		method("ToGVR toGVR", takes(receiver, text, text), gvr, func(a args) (any, error) {
			kind := a.run().env.World.Catalog().Kind(kube.ParseAPIVersion(a.str(1)).WithKind(a.str(2)))
			return opaque[schema.GroupVersionResource]{gvr, kind.Resource()}, nil
		}),
	}
	add := func(names string, rest []*cel.Type, run func(lookup, args) (any, error)) {
		for _, resource := range [][]*cel.Type{{text, text}, {gvr}} {
			for _, namespace := range [][]*cel.Type{{text}, nil} {
				options = append(options, method(names, slices.Concat(takes(receiver), resource, namespace, rest), dyn,
					func(a args) (any, error) {
						l, err := newLookup(a[:len(a)-len(rest)])
						if err != nil {
							return nil, err
						}
						return run(l, a[len(a)-len(rest):])
					}))
			}
		}
	}
	add("Get get", takes(text), lookup.get)
	add("List list", nil, lookup.list)
	add("List list", takes(cel.MapType(text, text)), lookup.list)
	add("Post post", takes(cel.MapType(text, dyn)), lookup.post)
	return options
}

// lookup is a resource in a namespace, or in all of them.
type lookup struct {
	world     rule.World
	resource  schema.GroupVersionResource
	namespace string
}

// newLookup reads the receiver, the resource and the optional namespace.
func newLookup(a args) (lookup, error) {
	run := a.run()
	l := lookup{world: run.env.World}
	if resource, ok := a[1].Value().(schema.GroupVersionResource); ok {
		l.resource, a = resource, a[2:]
	} else {
		l.resource, a = kube.ParseAPIVersion(a.str(1)).WithResource(a.str(2)), a[3:]
	}
	if len(a) > 0 {
		l.namespace = a.str(0)
	}
	if run.meta != nil && run.meta.Policy.Namespace != "" {
		own := run.meta.Policy.Namespace
		if l.namespace != "" && l.namespace != own {
			return l, fmt.Errorf("a policy in namespace %s cannot reach namespace %s", own, l.namespace)
		}
		l.namespace = own
	}
	run.secrets = run.secrets || l.resource.Resource == "secrets"
	return l, nil
}

// kind finds the resource in the catalog, or among the custom resources that have no CRD.
func (l lookup) kind() (kube.Kind, error) {
	if kind, ok := l.world.Catalog().KindOfResource(l.resource); ok {
		return kind, nil
	}
	for _, kind := range l.world.Kinds() {
		if kind.Resource().GroupResource() == l.resource.GroupResource() {
			return kind, nil
		}
	}
	return kube.Kind{}, fmt.Errorf("the server could not find the requested resource %s: no input holds one, or its CRD",
		l.resource.GroupResource())
}

func (l lookup) get(a args) (any, error) {
	kind, err := l.kind()
	if err != nil {
		return nil, fmt.Errorf("failed to get resource: %w", err)
	}
	key := kube.Key{Group: kind.Group, Kind: kind.Kind, Name: a.str(0)}
	if kind.Namespaced {
		key.Namespace = l.namespace
	}
	object := l.world.Get(key)
	if object == nil {
		return nil, fmt.Errorf("failed to get resource: %s %q not found", l.resource.GroupResource(), key.Name)
	}
	return object.Tree(), nil
}

func (l lookup) list(a args) (any, error) {
	kind, err := l.kind()
	if err != nil {
		return nil, fmt.Errorf("failed to list resource: %w", err)
	}
	if !kind.Namespaced {
		l.namespace = ""
	}
	items := l.world.List(kind.GroupKind(), l.namespace)
	if len(a) > 0 {
		want, err := toTree(a[0])
		if err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !hasLabels(item, value.MapAt(want)) })
	}
	return map[string]any{
		"apiVersion": l.resource.GroupVersion().String(), "kind": kind.Kind + "List", "metadata": map[string]any{}, "items": items,
	}, nil
}

func hasLabels(object any, want map[string]any) bool {
	labels := value.MapAt(object, "metadata", "labels")
	for key, text := range want {
		if !value.Equal(labels[key], text) {
			return false
		}
	}
	return true
}

func (l lookup) post(a args) (any, error) {
	body, err := toTree(a[0])
	if err != nil {
		return nil, err
	}
	url := path.Join("/apis", l.resource.Group, l.resource.Version)
	if l.resource.Group == "" {
		url = path.Join("/api", l.resource.Version)
	}
	if l.namespace != "" {
		url = path.Join(url, "namespaces", l.namespace)
	}
	url = path.Join(url, l.resource.Resource)
	reply, err := l.world.Call(rule.Call{Method: http.MethodPost, URL: url, Body: body})
	if err == nil && !reply.OK() {
		err = fmt.Errorf("POST %s: %d %s", url, reply.Status, http.StatusText(reply.Status))
	}
	return reply.Body, err
}
