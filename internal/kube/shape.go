package kube

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

// shape is what reflection says about the JSON form of one Go API type.
type shape struct {
	form form
	name string // "core/v1.Container" for a struct

	elem     func() *shape     // of a list or map
	fields   map[string]*field // of a struct
	always   []*field          // the fields that are written even when empty
	defaults func(*draft)      // may be nil
	// blank is what the server writes for a missing value. All objects share it.
	blank func() any
}

type form uint8

const (
	scalarForm form = iota
	quantityForm
	opaqueForm // has its own encoding, like a time or an int-or-string
	listForm
	mapForm
	structForm
)

// field is one field of a struct.
type field struct {
	name, owner string
	shape       func() *shape // lazy, since types are many and some recursive
	pointer     bool          // so a zero value differs from no value
	omitted     bool          // left out when empty
	mergeKey    string
	merges      bool // patchStrategy: merge
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	known, ok := shapes.Load(t)
	if !ok {
		known, _ = shapes.LoadOrStore(t, newShape(t))
	}
	return known.(*shape)
}

func lazyShape(t reflect.Type) func() *shape {
	return sync.OnceValue(func() *shape { return shapeOf(t) })
}

func newShape(t reflect.Type) *shape {
	s := &shape{}
	s.blank = sync.OnceValue(func() any { return s.zero(t) })
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		s.form = quantityForm
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s.form = opaqueForm
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		s.form, s.elem = listForm, lazyShape(t.Elem())
	case t.Kind() == reflect.Map:
		s.form, s.elem = mapForm, lazyShape(t.Elem())
	case t.Kind() == reflect.Struct:
		s.form, s.name, s.fields = structForm, typeName(t), map[string]*field{}
		s.defaults = defaultsOf(s.name)
		s.addFields(t)
	}
	return s
}

// typeName writes a type with the last two parts of its package path.
func typeName(t reflect.Type) string {
	parts := strings.Split(t.PkgPath(), "/")
	return strings.Join(parts[max(len(parts)-2, 0):], "/") + "." + t.Name()
}

func (s *shape) addFields(t reflect.Type) {
	for goField := range t.Fields() {
		name, options, _ := strings.Cut(goField.Tag.Get("json"), ",")
		if name == "" && goField.Anonymous {
			s.addFields(goField.Type)
			continue
		}
		if name == "" || name == "-" {
			continue
		}
		f := &field{
			name: name, owner: typeName(t), shape: lazyShape(goField.Type),
			pointer: goField.Type.Kind() == reflect.Pointer,
			omitted: strings.Contains(options, "omitzero") ||
				strings.Contains(options, "omitempty") && goField.Type.Kind() != reflect.Struct,
			mergeKey: goField.Tag.Get("patchMergeKey"),
			merges:   strings.Contains(goField.Tag.Get("patchStrategy"), "merge"),
		}
		s.fields[name] = f
		if !f.omitted {
			s.always = append(s.always, f)
		}
	}
}

// zero returns the JSON form of t's zero value, with defaults.
func (s *shape) zero(t reflect.Type) any {
	switch {
	case s.form == structForm:
		blank, _ := s.normalize(map[string]any{}, nil)
		return blank
	case s.form == quantityForm:
		return "0"
	case t.Kind() == reflect.String:
		return ""
	case t.Kind() == reflect.Bool:
		return false
	case t.Kind() == reflect.Int32, t.Kind() == reflect.Int64, t.Name() == "IntOrString":
		return int64(0)
	}
	return nil
}
