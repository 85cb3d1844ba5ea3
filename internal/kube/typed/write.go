package typed

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/kpol-dev/kpol/internal/value"
)

// Tree returns the JSON form of the struct that from points to. It shares the parts that are equal with like, which may be nil.
func Tree(from any, like map[string]any) map[string]any {
	tree, _ := write(reflect.ValueOf(from), like)
	return tree.(map[string]any)
}

// write takes only addressable structs. It returns like itself, and true, if that is the form.
func write(from reflect.Value, like any) (node any, same bool) {
	switch kind := from.Kind(); kind {
	case reflect.Struct:
		return writeStruct(from, like)
	case reflect.String:
		return scalar(from.String(), like)
	case reflect.Bool:
		return scalar(from.Bool(), like)
	case reflect.Float64:
		if n := from.Float(); n != math.Trunc(n) || math.Abs(n) >= 1<<53 {
			return scalar(n, like)
		}
		return scalar(int64(from.Float()), like)
	case reflect.Pointer, reflect.Map, reflect.Slice:
		switch {
		case from.IsNil():
			return nil, like == nil
		case kind == reflect.Map:
			return writeMap(from, like)
		case kind == reflect.Slice:
			return writeSlice(from, like)
		}
		return write(from.Elem(), like)
	}
	return scalar(from.Int(), like)
}

func scalar[T comparable](v T, like any) (node any, same bool) {
	if earlier, ok := like.(T); ok && earlier == v {
		return like, true
	}
	return v, false
}

// entries collects those of a map, which is made only if they differ from like's.
type entries struct {
	like    map[string]any
	differs bool
}

type entry struct {
	key  string
	node any
}

// usualEntries is how many a map may have for them to wait on the stack.
const usualEntries = 16

func (e *entries) write(key string, from reflect.Value) entry {
	like, exists := e.like[key]
	node, same := write(from, like)
	e.differs = e.differs || !same || !exists
	return entry{key, node}
}

func (e *entries) tree(all []entry) (node any, same bool) {
	if !e.differs && e.like != nil && len(all) == len(e.like) {
		return e.like, true
	}
	tree := make(map[string]any, len(all))
	for _, entry := range all {
		tree[entry.key] = entry.node
	}
	return tree, false
}

func writeStruct(from reflect.Value, like any) (node any, same bool) {
	l := layoutOf(from.Type())
	if l == nil {
		return writeOpaque(from.Addr().Interface().(json.Marshaler), like)
	}
	e, all := entries{like: value.MapAt(like)}, make([]entry, 0, usualEntries)
	for i := range l.fields {
		f := &l.fields[i]
		if child := from.FieldByIndex(f.index); (!f.omitEmpty || !isEmpty(child)) && (!f.omitZero || !isZero(child)) {
			all = append(all, e.write(f.name, child))
		}
	}
	return e.tree(all)
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Struct:
		return false
	case reflect.Pointer:
		return v.IsNil()
	case reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	}
	return v.IsZero()
}

func isZero(v reflect.Value) bool {
	if own, ok := v.Addr().Interface().(interface{ IsZero() bool }); ok {
		return own.IsZero()
	}
	return v.IsZero()
}

func writeOpaque(from json.Marshaler, like any) (node any, same bool) {
	switch from := from.(type) {
	case *resource.Quantity:
		return scalar(from.String(), like)
	case *intstr.IntOrString:
		if from.Type == intstr.String {
			return scalar(from.StrVal, like)
		}
		return scalar(int64(from.IntVal), like)
	case *metav1.Time:
		if from.IsZero() {
			return nil, like == nil
		}
		return scalar(from.UTC().Format(time.RFC3339), like)
	}
	return writeAsText(from), false
}

func writeAsText(from json.Marshaler) (node any) {
	data, err := from.MarshalJSON()
	utilruntime.Must(err) // what was read has a JSON form
	utilruntime.Must(kubejson.Unmarshal(data, &node))
	return node
}

func writeMap(from reflect.Value, like any) (node any, same bool) {
	e, all := entries{like: value.MapAt(like)}, make([]entry, 0, usualEntries)
	key, item := reflect.New(from.Type().Key()).Elem(), reflect.New(from.Type().Elem()).Elem()
	for entry := from.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		item.SetIterValue(entry)
		all = append(all, e.write(key.String(), item))
	}
	return e.tree(all)
}

func writeSlice(from reflect.Value, like any) (node any, same bool) {
	if from.Type().Elem().Kind() == reflect.Uint8 {
		return scalar(base64.StdEncoding.EncodeToString(from.Bytes()), like)
	}
	earlier, items := value.ListAt(like), make([]any, 0, usualEntries)
	same = earlier != nil && len(earlier) == from.Len()
	for i := range from.Len() {
		var item any
		if i < len(earlier) {
			item = earlier[i]
		}
		item, isSame := write(from.Index(i), item)
		items, same = append(items, item), same && isSame
	}
	if same {
		return like, true
	}
	return append(make([]any, 0, len(items)), items...), false
}
