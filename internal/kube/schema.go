package kube

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/value"
)

//go:generate go run ./gen markers.go

// Schema is a cursor on one node of a kind's schema. The zero Schema is
// unknown, and so is everything below it.
type Schema struct {
	shape   *shape         // in a built-in kind, or in any kind's metadata
	field   *field         // the struct field that led to shape; may be nil
	openAPI map[string]any // in a custom resource
	root    bool           // of a custom resource, which has the standard top fields
	custom  bool           // inside a custom resource
}

// Schema returns the cursor on the root of a kind.
func (c *Catalog) Schema(gvk schema.GroupVersionKind) Schema {
	if t, ok := goTypes()[gvk]; ok {
		return Schema{shape: shapeOf(t)}
	}
	if openAPI := c.CRDSchema(gvk); openAPI != nil {
		return Schema{openAPI: openAPI, root: true, custom: true}
	}
	return Schema{}
}

// envelope is the shape that every object has.
func envelope() *shape { return shapeOf(reflect.TypeFor[metav1.PartialObjectMetadata]()) }

// Known reports whether the schema describes the node.
func (s Schema) Known() bool { return s.shape != nil || s.openAPI != nil }

// Field moves to a field of a struct, or to the value of any key of a map.
func (s Schema) Field(name string) Schema {
	if s.root && envelope().fields[name] != nil {
		s.shape = envelope()
	}
	switch {
	case s.shape == nil:
		child := value.MapAt(s.openAPI, "properties", name)
		if child == nil {
			child = value.MapAt(s.openAPI, "additionalProperties")
		}
		return Schema{openAPI: child, custom: child != nil}
	case s.shape.form == mapForm:
		return Schema{shape: s.shape.elem(), custom: s.custom}
	case s.shape.fields[name] != nil:
		f := s.shape.fields[name]
		return Schema{shape: f.shape(), field: f, custom: s.custom}
	}
	return Schema{}
}

// Item moves to the items of a list.
func (s Schema) Item() Schema {
	if s.shape != nil && s.shape.form == listForm {
		return Schema{shape: s.shape.elem(), custom: s.custom}
	}
	items := value.MapAt(s.openAPI, "items")
	return Schema{openAPI: items, custom: items != nil}
}

// FieldNames returns the fields of a struct, sorted. It is nil where the
// names are not fixed: for a map, a free-form object, and anything else.
func (s Schema) FieldNames() []string {
	if s.shape != nil && s.shape.form == structForm {
		return value.Keys(s.shape.fields)
	}
	properties := value.MapAt(s.openAPI, "properties")
	if properties == nil || value.At[bool](s.openAPI, "x-kubernetes-preserve-unknown-fields") {
		return nil
	}
	names := value.Keys(properties)
	if s.root {
		names = append(names, value.Keys(envelope().fields)...)
		slices.Sort(names)
	}
	return slices.Compact(names)
}

// MergeKey returns the key by which a strategic merge joins the items of a
// list, or "" if it has none. No list of a custom resource has one.
func (s Schema) MergeKey() string {
	if s.custom || s.field == nil || !s.field.merges {
		return ""
	}
	return s.field.mergeKey
}

// MergesScalars reports whether a strategic merge joins a list of scalars as a set.
func (s Schema) MergesScalars() bool {
	return !s.custom && s.field != nil && s.field.merges && s.field.mergeKey == ""
}

// IsList reports whether the node is known to be a list.
func (s Schema) IsList() bool {
	return s.shape != nil && s.shape.form == listForm || value.StringAt(s.openAPI, "type") == "array"
}

// ListType returns how server-side apply merges a list: "map", "set" or
// "atomic". It is "" for a node that is unknown or no list.
func (s Schema) ListType() string {
	if !s.IsList() {
		return ""
	}
	if marker := s.marker(); marker != "" {
		listType, _, _ := strings.Cut(marker, " ")
		return listType
	}
	if listType := value.StringAt(s.openAPI, "x-kubernetes-list-type"); listType != "" {
		return listType
	}
	return "atomic"
}

// ListKeys returns the fields that identify the items of a list of type "map".
func (s Schema) ListKeys() []string {
	if keys, ok := strings.CutPrefix(s.marker(), "map "); ok {
		return strings.Fields(keys)
	}
	var keys []string
	for _, key := range value.ListAt(s.openAPI, "x-kubernetes-list-map-keys") {
		keys = append(keys, value.Text(key))
	}
	return keys
}

// Atomic reports whether server-side apply replaces a list, map or struct as a whole.
func (s Schema) Atomic() bool {
	switch {
	case s.IsList():
		return s.ListType() == "atomic"
	case s.shape != nil:
		return s.marker() == "atomic" || applyMarker(s.shape.name) == "atomic"
	}
	return value.StringAt(s.openAPI, "x-kubernetes-map-type") == "atomic"
}

func (s Schema) marker() string {
	if s.field == nil {
		return ""
	}
	return applyMarker(s.field.owner + "." + s.field.name)
}
