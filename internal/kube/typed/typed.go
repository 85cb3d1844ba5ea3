// Package typed moves JSON trees into Kubernetes' Go types and out again, without the text
// between. It gives what encoding/json would, at a fraction of the cost, and gives no reasons:
// where a tree does not fit, that is the one to ask.
package typed

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// layout is the JSON form of a struct.
type layout struct {
	fields []field
	byName map[string]*field
}

type field struct {
	name                string
	index               []int
	omitEmpty, omitZero bool
}

var layouts sync.Map // reflect.Type to *layout, which is nil for a struct with an encoding of its own

func layoutOf(t reflect.Type) *layout {
	known, ok := layouts.Load(t)
	if !ok {
		known, _ = layouts.LoadOrStore(t, newLayout(t))
	}
	return known.(*layout)
}

func newLayout(t reflect.Type) *layout {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return nil
	}
	l := &layout{fields: fieldsOf(t, nil), byName: map[string]*field{}}
	for i := range l.fields {
		l.byName[l.fields[i].name] = &l.fields[i]
	}
	return l
}

func fieldsOf(t reflect.Type, above []int) (fields []field) {
	for goField := range t.Fields() {
		name, options, _ := strings.Cut(goField.Tag.Get("json"), ",")
		switch index := slices.Concat(above, goField.Index); {
		case name == "" && goField.Anonymous:
			fields = append(fields, fieldsOf(goField.Type, index)...)
		case name != "" && name != "-":
			fields = append(fields, field{name, index, strings.Contains(options, "omitempty"), strings.Contains(options, "omitzero")})
		}
	}
	return fields
}
