package registry

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/apis/core"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Form is an object as the server holds it during a request.
type Form struct {
	// Value has Kubernetes' internal type, or is Unstructured. Plugins change it in place.
	Value runtime.Object

	resource *Resource
	written  *kube.Object
	// last is the latest tree of the form, with which the next one shares what has not changed.
	last    map[string]any
	unknown []string
	misfits []misfit
	// unbound is the status that a claim had before AssumeBound, or nil.
	unbound *core.PersistentVolumeClaimStatus
}

// misfit is a node that its field's type cannot hold.
type misfit struct {
	path value.Path
	node any
	err  error
}

// Decode never fails: what it cannot take in is left out of Value, and named by Malformed and Unknown.
func (r *Resource) Decode(o *kube.Object) *Form {
	tree := o.Tree()
	f := &Form{resource: r, written: o, last: tree}
	var err error
	if f.Value, f.unknown, err = r.codec.decode(tree); err == nil {
		return f
	}
	f.misfits = r.misfitsIn(tree, nil, func(node any) map[string]any { return value.MapAt(node) })
	for _, m := range f.misfits {
		tree = value.With(tree, nil, m.path...)
	}
	if f.Value, f.unknown, err = r.codec.decode(tree); err != nil { // no one field is at fault
		f.misfits = []misfit{{node: o.Tree(), err: err}}
		f.Value, _, _ = r.codec.decode(map[string]any{})
	}
	return f
}

// DecodeEdited is Decode for an object in which a patch may have put one map in several places.
// Its trees will have none, since a finding's place is found by the identity of a map.
func (r *Resource) DecodeEdited(o *kube.Object) *Form {
	f := r.Decode(o)
	f.last = nil
	return f
}

// misfitsIn finds the smallest parts of a node that do not decode, since a decoder's error has no
// list indexes, and stops at the first. alone returns a document that has nothing but the node it is given.
func (r *Resource) misfitsIn(node any, path value.Path, alone func(any) map[string]any) (found []misfit) {
	failure := func(node any) error {
		_, _, err := r.codec.decode(alone(node))
		return err
	}
	err := failure(node)
	if err == nil {
		return nil
	}
	if fields := value.MapAt(node); fields != nil && failure(map[string]any{}) == nil {
		for _, key := range value.Keys(fields) {
			found = append(found, r.misfitsIn(fields[key], path.Field(key), func(child any) map[string]any { return alone(map[string]any{key: child}) })...)
		}
	}
	if items := value.ListAt(node); items != nil && failure([]any{}) == nil {
		for i, item := range items {
			found = append(found, r.misfitsIn(item, path.Index(i), func(child any) map[string]any { return alone([]any{child}) })...)
		}
	}
	if found == nil && path != nil {
		return []misfit{{path, node, err}}
	}
	return found
}

// Object returns the form as it is now. What did not fit is as it was written.
func (f *Form) Object() *kube.Object {
	tree := f.resource.codec.encode(f.Value, f.last)
	f.last = tree
	for _, m := range f.misfits {
		if m.path == nil {
			return f.written
		}
		if _, hasPlace := value.Lookup(tree, m.path[:len(m.path)-1]...); hasPlace || !slices.ContainsFunc(m.path, value.IsIndex) {
			tree = value.With(tree, m.node, m.path...)
		}
	}
	return f.written.WithTree(tree)
}

// Versioned returns a built-in object in the Go type of its version. It shares memory with Value.
func (f *Form) Versioned() runtime.Object { return f.resource.codec.(typedCodec).versionOf(f.Value) }

// Malformed returns the refusal of a value of the wrong type, or nil.
func (f *Form) Malformed() *Refusal {
	if len(f.misfits) == 0 {
		return nil
	}
	refusal := &Refusal{Message: f.cannotBeHandled(f.misfits[0].err.Error())}
	for _, m := range f.misfits {
		refusal.Causes = append(refusal.Causes, Cause{Path: m.path, Sort: sortOf("Malformed", m.path.String()), Text: m.path.String() + ": " + m.err.Error()})
	}
	return refusal
}

// Unknown returns the refusal of the fields that were dropped, or nil.
func (f *Form) Unknown(catalog *kube.Catalog) *Refusal {
	if len(f.unknown) == 0 {
		return nil
	}
	refusal, complaints := &Refusal{}, make([]string, len(f.unknown))
	for i, field := range f.unknown {
		complaints[i] = fmt.Sprintf("unknown field %q", field)
		path, _ := resolve(field, f.written.Tree())
		refusal.Causes = append(refusal.Causes, Cause{Path: path, Sort: sortOf("Unknown", field), Text: complaints[i] + suggestion(catalog.Schema(f.written.GVK()), path)})
	}
	refusal.Message = f.cannotBeHandled("strict decoding error: " + strings.Join(complaints, ", "))
	return refusal
}

func suggestion(schema kube.Schema, path value.Path) string {
	if len(path) == 0 {
		return ""
	}
	for _, step := range path[:len(path)-1] {
		if schema.IsList() {
			schema = schema.Item()
		} else {
			schema = schema.Field(step)
		}
	}
	return diag.Suggest(path[len(path)-1], schema.FieldNames())
}

func (f *Form) cannotBeHandled(why string) string {
	kind := f.resource.kind
	return fmt.Sprintf("%s in version %q cannot be handled as a %s: %s", kind.Kind, kind.Version, kind.Kind, why)
}
