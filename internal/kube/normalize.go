package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kpol-dev/kpol/internal/value"
)

// Default returns the object as a mutating webhook sees it: with the API
// server's defaults and, for a built-in kind, as its Go type writes it. That
// drops zero values, adds empty structs and makes quantities canonical.
// Fields that are unknown or of the wrong type stay as written.
// An object that needs nothing is returned itself.
func (c *Catalog) Default(o *Object) *Object { return c.DefaultEdit(o, nil) }

// DefaultEdit is Default for an edit of an object that has its defaults: it passes over what the two share.
func (c *Catalog) DefaultEdit(o, before *Object) *Object {
	var tree, done any
	var changed bool
	if before != nil && before.GVK() == o.GVK() {
		done = before.Tree()
	}
	if t, ok := goTypes()[o.GVK()]; ok {
		tree, changed = shapeOf(t).normalize(o.Tree(), done)
	} else {
		var defaulted bool
		tree, changed = envelope().normalize(o.Tree(), nil)
		tree, defaulted = defaultCustom(tree, c.CRDSchema(o.GVK()))
		changed = changed || defaulted
	}
	if !changed {
		return o
	}
	return o.WithTree(tree.(map[string]any))
}

// draft is a map under edit, which is copied on the first write.
type draft struct {
	tree    map[string]any
	shape   *shape // nil if the map is no struct
	changed bool
}

func (d *draft) own() {
	if !d.changed {
		d.tree, d.changed = value.Copy(d.tree), true
	}
}

func (d *draft) set(key string, v any) {
	d.own()
	d.tree[key] = v
}

func (d *draft) remove(key string) {
	if _, ok := d.tree[key]; ok {
		d.own()
		delete(d.tree, key)
	}
}

// has reports whether the Go type would see a value in the field.
func (d *draft) has(key string) bool {
	v := d.tree[key]
	if v == nil {
		return false
	}
	if d.shape != nil && d.shape.fields[key] != nil && d.shape.fields[key].pointer {
		return true
	}
	return !isEmpty(v)
}

// fill sets a field that has no value.
func (d *draft) fill(key string, v any) {
	if v != nil && !d.has(key) {
		d.set(key, v)
	}
}

func (d *draft) text(key string) string {
	text, _ := d.tree[key].(string)
	return text
}

// edit changes the map under key, and creates it if the change writes to it.
func (d *draft) edit(key string, change func(*draft)) {
	tree, ok := d.tree[key].(map[string]any)
	if !ok && d.tree[key] != nil {
		return
	}
	child := draft{tree: tree}
	if d.shape != nil && d.shape.fields[key] != nil {
		child.shape = d.shape.fields[key].shape()
	}
	if change(&child); child.changed {
		d.set(key, child.tree)
	}
}

// editItems changes each map in the list under key.
func (d *draft) editItems(key string, change func(*draft)) {
	list, changed := mapList(value.ListAt(d.tree, key), func(item any) (any, bool) {
		tree, ok := item.(map[string]any)
		if !ok {
			return item, false
		}
		child := draft{tree: tree}
		change(&child)
		return child.tree, child.changed
	})
	if changed {
		d.set(key, list)
	}
}

func mapList(list []any, change func(any) (any, bool)) (result []any, changed bool) {
	for i, item := range list {
		if item, ok := change(item); ok {
			if !changed {
				list, changed = slices.Clone(list), true
			}
			list[i] = item
		}
	}
	return list, changed
}

func isEmpty(v any) bool {
	switch v := v.(type) {
	case string:
		return v == ""
	case bool:
		return !v
	case int64:
		return v == 0
	case []any:
		return len(v) == 0
	case map[string]any:
		return len(v) == 0
	}
	return v == nil
}

// normalize returns node as the API server would write it, and whether that differs.
// done, which may be nil, is what stood in its place in a tree that is normalized already.
func (s *shape) normalize(node, done any) (any, bool) {
	if s.form == quantityForm && node != nil {
		return canonicalQuantity(node)
	}
	switch typed := node.(type) {
	case nil:
		return s.blank(), s.blank() != nil
	case []any:
		if s.form != listForm {
			break
		}
		if list, changed := s.normalizeItems(typed, value.ListAt(done)); changed {
			return list, true
		}
	case map[string]any:
		d := draft{tree: typed}
		switch s.form {
		case structForm:
			return s.normalizeStruct(typed, value.MapAt(done))
		case mapForm:
			for key, child := range typed {
				if child, changed := s.elem().normalize(child, nil); changed {
					d.set(key, child)
				}
			}
		}
		return d.tree, d.changed
	}
	return node, false
}

func (s *shape) normalizeItems(items, done []any) ([]any, bool) {
	return mapList(items, func(item any) (any, bool) {
		var earlier any
		if len(done) > 0 {
			earlier, done = done[0], done[1:]
		}
		return s.elem().normalize(item, earlier)
	})
}

func (s *shape) normalizeStruct(tree, done map[string]any) (any, bool) {
	if done != nil && value.Same(tree, done) {
		return tree, false
	}
	d := draft{tree: tree, shape: s}
	if s.defaults != nil {
		d = withDefaults(d)
	}
	for key, child := range d.tree {
		switch f := s.fields[key]; {
		case f == nil, f.pointer && !f.omitted && child == nil:
		case f.omitted && (child == nil || !f.pointer && isEmpty(child)):
			d.remove(key)
		default:
			if child, changed := f.shape().normalize(child, done[key]); changed {
				d.set(key, child)
			}
		}
	}
	for _, f := range s.always {
		if _, ok := d.tree[f.name]; ok {
			continue
		}
		if f.pointer {
			d.set(f.name, nil)
		} else {
			d.set(f.name, f.shape().blank())
		}
	}
	return d.tree, d.changed
}

// withDefaults takes a copy, so that the drafts of types without defaults stay on the stack.
func withDefaults(d draft) draft {
	d.shape.defaults(&d)
	return d
}

func canonicalQuantity(node any) (any, bool) {
	text := value.Text(node)
	// The parser's time grows with the exponent, and no real quantity has a long one.
	if exponent := strings.IndexAny(text, "eE"); exponent >= 0 && len(text)-exponent > 4 {
		return node, false
	}
	quantity, err := resource.ParseQuantity(strings.TrimSpace(text))
	if err != nil || node == quantity.String() {
		return node, false
	}
	return quantity.String(), true
}

// defaultCustom applies a CRD's defaults, after dropping the nulls that its schema does not allow.
func defaultCustom(node any, openAPI map[string]any) (any, bool) {
	if openAPI == nil {
		return node, false
	}
	switch node := node.(type) {
	case []any:
		items := value.MapAt(openAPI, "items")
		return mapList(node, func(item any) (any, bool) { return defaultCustom(item, items) })
	case map[string]any:
		d := draft{tree: node}
		properties := value.MapAt(openAPI, "properties")
		for key, property := range properties {
			if _, ok := node[key]; !ok {
				fallback, _ := value.Lookup(property, "default")
				d.fill(key, fallback)
			}
		}
		for key := range d.tree {
			property, ok := properties[key].(map[string]any)
			if !ok {
				property = value.MapAt(openAPI, "additionalProperties")
			}
			d.defaultProperty(key, property)
		}
		return d.tree, d.changed
	}
	return node, false
}

func (d *draft) defaultProperty(key string, property map[string]any) {
	if d.tree[key] == nil && property != nil && property["nullable"] != true {
		if property["default"] == nil {
			d.remove(key)
			return
		}
		d.set(key, property["default"])
	}
	if child, changed := defaultCustom(d.tree[key], property); changed {
		d.set(key, child)
	}
}
