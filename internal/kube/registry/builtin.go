package registry

import (
	"errors"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"sigs.k8s.io/json"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/typed"
	"github.com/kpol-dev/kpol/internal/value"
)

var builtIns sync.Map // schema.GroupVersionKind to *Resource, which may be nil

func builtIn(gvk schema.GroupVersionKind) *Resource {
	known, ok := builtIns.Load(gvk)
	if !ok {
		known, _ = builtIns.LoadOrStore(gvk, newBuiltIn(gvk))
	}
	return known.(*Resource)
}

func newBuiltIn(gvk schema.GroupVersionKind) *Resource {
	var catalog *kube.Catalog
	kind, internal := catalog.Kind(gvk), gvk.GroupKind().WithVersion(runtime.APIVersionInternal)
	if install(); !kind.Known || gvk == internal || !legacyscheme.Scheme.Recognizes(gvk) || !legacyscheme.Scheme.Recognizes(internal) {
		return nil
	}
	r := &Resource{kind: kind, codec: typedCodec{gvk, internal}}
	if s := strategies()[gvk.GroupKind().String()]; s != nil {
		r.strategy = func() strategy { return s }
	}
	return r
}

// typedCodec is that of a kind with Go types: one for each version, and an internal one.
type typedCodec struct{ versioned, internal schema.GroupVersionKind }

func newOf(gvk schema.GroupVersionKind) runtime.Object {
	o, err := legacyscheme.Scheme.New(gvk)
	utilruntime.Must(err) // a resource is made only of kinds that the scheme has
	return o
}

func (c typedCodec) decode(tree map[string]any) (_ runtime.Object, unknown []string, err error) {
	versioned, internal := newOf(c.versioned), newOf(c.internal)
	if !typed.Read(tree, versioned) {
		if versioned, unknown, err = c.decodeText(tree); err != nil {
			return nil, nil, err
		}
	}
	legacyscheme.Scheme.Default(versioned)
	return internal, unknown, legacyscheme.Scheme.Convert(versioned, internal, nil)
}

var errHugeExponent = errors.New("the exponent of a quantity has more than three digits, which kpol does not compute with")

// decodeText takes the server's own way, which is slower and has its words.
func (c typedCodec) decodeText(tree map[string]any) (versioned runtime.Object, unknown []string, err error) {
	// Only the decoder knows which texts are quantities, so those that would hang it are spoilt for a first try.
	spoilt := value.MapStrings(tree, func(text string) string {
		if typed.HasHugeExponent(text) {
			return strings.NewReplacer("e", "q", "E", "Q").Replace(text)
		}
		return text
	})
	if !value.Equal(spoilt, tree) {
		if _, _, err := c.decodeText(value.MapAt(spoilt)); errors.Is(err, resource.ErrFormatWrong) {
			return nil, nil, errHugeExponent
		} else if err != nil {
			return nil, nil, err
		}
	}
	versioned = newOf(c.versioned)
	complaints, err := json.UnmarshalStrict([]byte(value.JSON(tree)), versioned, json.DisallowUnknownFields)
	for _, complaint := range complaints {
		if field, ok := errors.AsType[json.FieldError](complaint); ok {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return versioned, unknown, err
}

func (c typedCodec) versionOf(internal runtime.Object) runtime.Object {
	versioned := newOf(c.versioned)
	utilruntime.Must(legacyscheme.Scheme.Convert(internal, versioned, nil)) // only the other direction parses anything
	versioned.GetObjectKind().SetGroupVersionKind(c.versioned)
	return versioned
}

func (c typedCodec) encode(internal runtime.Object, like map[string]any) map[string]any {
	return typed.Tree(c.versionOf(internal), like)
}
