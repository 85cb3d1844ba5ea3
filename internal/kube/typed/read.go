package typed

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kpol-dev/kpol/internal/value"
)

// Read fills an empty struct with all of a tree that fits, and reports whether all did.
func Read(tree map[string]any, into any) bool { return read(tree, reflect.ValueOf(into).Elem()) }

// As returns what fits of a tree.
func As[T any](tree map[string]any) *T {
	into := new(T)
	Read(tree, into)
	return into
}

func read(node any, into reflect.Value) (fits bool) {
	if node == nil {
		return true
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return read(node, into.Elem())
	case reflect.Struct:
		return readStruct(node, into)
	case reflect.Map:
		return readMap(node, into)
	case reflect.Slice:
		return readSlice(node, into)
	case reflect.String:
		text, ok := node.(string)
		into.SetString(text)
		return ok
	case reflect.Bool:
		flag, ok := node.(bool)
		into.SetBool(flag)
		return ok
	case reflect.Int32, reflect.Int64:
		n, ok := node.(int64)
		into.SetInt(n)
		return ok && !into.OverflowInt(n)
	case reflect.Float64:
		n, ok := value.Number(node)
		into.SetFloat(n)
		return ok
	}
	return false
}

func readStruct(node any, into reflect.Value) bool {
	l := layoutOf(into.Type())
	if l == nil {
		return readOpaque(node, into.Addr().Interface().(json.Unmarshaler))
	}
	tree, fits := node.(map[string]any)
	for name, child := range tree {
		f := l.byName[name]
		fits = f != nil && read(child, into.FieldByIndex(f.index)) && fits
	}
	return fits
}

func readOpaque(node any, into json.Unmarshaler) bool {
	text, isText := node.(string)
	switch into := into.(type) {
	case *resource.Quantity:
		if HasHugeExponent(text) {
			return false
		}
		if quantity, err := resource.ParseQuantity(text); isText && err == nil {
			*into = quantity
			return true
		}
	case *intstr.IntOrString:
		if isText {
			*into = intstr.FromString(text)
			return true
		}
	}
	return into.UnmarshalJSON([]byte(value.JSON(node))) == nil
}

// HasHugeExponent reports whether text is a number that would take Kubernetes' quantities hours to compute with.
func HasHugeExponent(text string) bool {
	text = strings.TrimSpace(text)
	at := strings.IndexAny(text, "eE")
	return at >= 0 && strings.Trim(text[:at], "+-.0123456789") == "" && strings.Trim(text[at+1:], "+-0123456789") == "" &&
		len(strings.TrimLeft(text[at+1:], "+-0")) > 3
}

func readMap(node any, into reflect.Value) bool {
	tree, fits := node.(map[string]any)
	if texts, ok := into.Addr().Interface().(*map[string]string); ok { // labels, mostly
		*texts = make(map[string]string, len(tree))
		for key, child := range tree {
			text, isText := child.(string)
			(*texts)[key], fits = text, fits && (isText || child == nil)
		}
		return fits
	}
	into.Set(reflect.MakeMapWithSize(into.Type(), len(tree)))
	key, item := reflect.New(into.Type().Key()).Elem(), reflect.New(into.Type().Elem()).Elem()
	for name, child := range tree {
		key.SetString(name)
		item.SetZero()
		fits = read(child, item) && fits
		into.SetMapIndex(key, item)
	}
	return fits
}

func readSlice(node any, into reflect.Value) bool {
	if into.Type().Elem().Kind() == reflect.Uint8 {
		text, isText := node.(string)
		data, err := base64.StdEncoding.DecodeString(text)
		into.SetBytes(data)
		return isText && err == nil
	}
	items, fits := node.([]any)
	if into.Grow(len(items)); len(items) == 0 {
		into.Set(reflect.MakeSlice(into.Type(), 0, 0))
	}
	into.SetLen(len(items))
	for i, item := range items {
		fits = read(item, into.Index(i)) && fits
	}
	return fits
}
