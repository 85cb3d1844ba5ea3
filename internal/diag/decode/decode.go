// Package decode fills Go structs from JSON trees as strictly as an API server
// does, and points at each field that it refuses.
//
// Fields are named by their json tags, and embedded structs are inlined. Beyond that:
//   - a field of type diag.Pos receives the position of its struct;
//   - `required:"true"` refuses a missing or null field;
//   - `enum:"A,B"` limits a string, or each string of a list;
//   - `any` and map[string]any fields share the tree's nodes, and null is the same as absent.
package decode

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

// Strict fills the struct that out points to from tree, which stands at the given position.
func Strict(tree, out any, at diag.Pos) diag.List {
	var d decoder
	d.fill(tree, reflect.ValueOf(out).Elem(), at)
	return d.problems
}

type decoder struct{ problems diag.List }

func (d *decoder) fill(node any, out reflect.Value, at diag.Pos) {
	if node == nil {
		return
	}
	if custom, ok := reflect.TypeAssert[json.Unmarshaler](out.Addr()); ok {
		d.problems.Add(at, diag.CodeValue, custom.UnmarshalJSON([]byte(value.JSON(node))))
		return
	}
	if given := reflect.ValueOf(node); given.Type().AssignableTo(out.Type()) {
		out.Set(given)
		return
	}
	if want := d.convert(node, out, at); want != "" {
		d.problems.Errorf(at, diag.CodeValue, "%s must be %s, not a %s", name(at), want, value.TypeName(node))
	}
}

// convert fills out, or returns what node should have been.
func (d *decoder) convert(node any, out reflect.Value, at diag.Pos) (want string) {
	switch kind := out.Kind(); kind {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.fill(node, out.Elem(), at)
	case reflect.Struct, reflect.Map:
		entries, ok := node.(map[string]any)
		if !ok {
			return "a map"
		}
		if kind == reflect.Struct {
			d.fillStruct(entries, out, at)
		} else {
			d.fillMap(entries, out, at)
		}
	case reflect.Slice:
		return d.fillSlice(node, out, at)
	default:
		return setScalar(node, out)
	}
	return ""
}

func setScalar(node any, out reflect.Value) (want string) {
	number, isNumber := value.Number(node)
	switch given := reflect.ValueOf(node); {
	case given.Kind() == out.Kind():
		out.Set(given.Convert(out.Type()))
	case out.Kind() == reflect.String:
		return "a string"
	case out.Kind() == reflect.Bool:
		return "true or false"
	case out.CanFloat() && isNumber:
		out.SetFloat(number)
	case out.CanInt() && isNumber && number == math.Trunc(number) && !out.OverflowInt(int64(number)):
		out.SetInt(int64(number))
	default:
		return "a whole number"
	}
	return ""
}

func (d *decoder) fillSlice(node any, out reflect.Value, at diag.Pos) (want string) {
	if text, ok := node.(string); ok && out.Type().Elem().Kind() == reflect.Uint8 {
		data, err := base64.StdEncoding.DecodeString(text)
		d.problems.Add(at, diag.CodeValue, err)
		out.SetBytes(data)
		return ""
	}
	items, ok := node.([]any)
	if !ok {
		return "a list"
	}
	out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
	for i, item := range items {
		if item == nil && out.Type().Elem().Kind() == reflect.Struct {
			item = map[string]any{} // so that its required fields are missed
		}
		d.fill(item, out.Index(i), at.Index(i))
	}
	return ""
}

func (d *decoder) fillMap(entries map[string]any, out reflect.Value, at diag.Pos) {
	out.Set(reflect.MakeMapWithSize(out.Type(), len(entries)))
	for _, key := range value.Keys(entries) {
		item := reflect.New(out.Type().Elem()).Elem()
		d.fill(entries[key], item, at.Field(key))
		out.SetMapIndex(reflect.ValueOf(key).Convert(out.Type().Key()), item)
	}
}

func (d *decoder) fillStruct(entries map[string]any, out reflect.Value, at diag.Pos) {
	layout := layoutOf(out.Type())
	for _, index := range layout.positions {
		out.FieldByIndex(index).Set(reflect.ValueOf(at))
	}
	for _, key := range value.Keys(entries) {
		field, known := layout.fields[key]
		if !known {
			d.problems.Errorf(at.Field(key), diag.CodeField, "unknown field %q in %s%s",
				key, name(at), diag.Suggest(key, value.Keys(layout.fields)))
			continue
		}
		d.fill(entries[key], out.FieldByIndex(field.index), at.Field(key))
		if field.enum != nil {
			d.checkEnum(entries[key], field.enum, at.Field(key))
		}
	}
	for _, key := range layout.required {
		if entries[key] == nil {
			d.problems.Errorf(at, diag.CodeValue, "%s needs the field %q", name(at), key)
		}
	}
}

func (d *decoder) checkEnum(node any, allowed []string, at diag.Pos) {
	switch node := node.(type) {
	case []any:
		for i, item := range node {
			d.checkEnum(item, allowed, at.Index(i))
		}
	case string:
		if !slices.Contains(allowed, node) {
			d.problems.Errorf(at, diag.CodeValue, "%s is %q, but must be one of %s%s",
				name(at), node, strings.Join(allowed, ", "), diag.Suggest(node, allowed))
		}
	}
}

func name(at diag.Pos) string {
	if len(at.Path) == 0 {
		return "the document"
	}
	return at.Path.String()
}

type field struct {
	index []int
	enum  []string
}

type layout struct {
	fields    map[string]field
	required  []string
	positions [][]int
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(structType reflect.Type) *layout {
	if known, ok := layouts.Load(structType); ok {
		return known.(*layout)
	}
	l := &layout{fields: map[string]field{}}
	l.add(structType, nil)
	layouts.Store(structType, l)
	return l
}

func (l *layout) add(structType reflect.Type, parent []int) {
	for f := range structType.Fields() {
		index := slices.Concat(parent, f.Index)
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Type == reflect.TypeFor[diag.Pos]():
			l.positions = append(l.positions, index)
		case f.Anonymous && key == "":
			l.add(f.Type, index)
		case key != "" && key != "-":
			entry := field{index: index}
			if enum := f.Tag.Get("enum"); enum != "" {
				entry.enum = strings.Split(enum, ",")
			}
			if f.Tag.Get("required") != "" {
				l.required = append(l.required, key)
			}
			l.fields[key] = entry
		}
	}
}

// FoldKeys returns entries with each key spelt as the field of T that it equals in any letter case.
func FoldKeys[T any](entries map[string]any) map[string]any {
	names := value.Keys(layoutOf(reflect.TypeFor[T]()).fields)
	folded := make(map[string]any, len(entries))
	for key, v := range entries {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
			key = names[i]
		}
		folded[key] = v
	}
	return folded
}
