package loader

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"weak"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/squeeze"
	"github.com/kpol-dev/kpol/internal/value"
)

// documentText is one document as written. It finds fields by parsing itself
// again, which only documents with a finding ever need.
type documentText struct {
	origin   diag.Source // whose line is the text's first
	text     string      // only written gives it once the document is decoded
	squeezed squeeze.Bytes
	json     bool // the text is valid JSON

	mu sync.Mutex
	// A document's findings are located together, so its outline need not outlive them.
	outline weak.Pointer[place]
}

func newDocumentText(file string, line int, text string, isJSON bool) *documentText {
	t := &documentText{text: text, json: isJSON}
	t.origin = diag.Source{File: file, Line: line, Locator: t}
	return t
}

func (t *documentText) source() *diag.Source { return &t.origin }

var textPress squeeze.Press

// pack is for one of very many documents, before it is shared.
func (t *documentText) pack() { t.squeezed, t.text = textPress.Squeeze([]byte(t.text)), "" }

func (t *documentText) written() string {
	if t.text == "" {
		return string(t.squeezed.Read())
	}
	return t.text
}

// Locate implements diag.Locator.
func (t *documentText) Locate(path value.Path, tree any) diag.Location {
	return t.locateBelow(t.root(), path, tree)
}

func (t *documentText) root() *place {
	t.mu.Lock()
	defer t.mu.Unlock()
	root := t.outline.Value()
	if root == nil {
		text := t.written()
		if root = blockOutline(text); root == nil {
			root = outline(text, t.nodes())
		}
		t.outline = weak.Make(root)
	}
	return root
}

// nodes returns the top node with positions, or nil for JSON that YAML cannot read.
func (t *documentText) nodes() *yaml.Node {
	var document yaml.Node
	if yaml.Unmarshal([]byte(t.written()), &document) != nil || len(document.Content) == 0 {
		return nil
	}
	return document.Content[0]
}

func (t *documentText) locateBelow(top *place, path value.Path, tree any) diag.Location {
	found, exact := top, true
	for _, step := range path {
		tree, _ = value.Lookup(tree, step)
		child := found.child(step, tree)
		if child == nil {
			exact = false
			break
		}
		found = child
	}
	location := diag.Location{File: t.origin.File, Line: t.origin.Line + found.line - 1, Exact: exact}
	if found != top {
		location.Column, location.Text = found.column, found.text
	}
	return location
}

// lineText returns a line of the document, counted from 1.
func (t *documentText) lineText(number int) string {
	for line := range strings.Lines(t.text) {
		if number--; number == 0 {
			return line
		}
	}
	return ""
}

// listItem locates the fields of one item of a List.
type listItem struct {
	document *documentText
	top      *place
	// besideSecret says that a line of the item may hold a Secret too, as compact JSON does.
	besideSecret bool
}

// Locate implements diag.Locator.
func (item *listItem) Locate(path value.Path, tree any) diag.Location {
	location := item.document.locateBelow(item.top, path, tree)
	if item.besideSecret && strings.Contains(location.Text, "{") {
		location.Text = ""
	}
	return location
}

// itemSources returns a source for each item of the List that came from list.
func itemSources(list *diag.Source, items []any) []*diag.Source {
	parent, ok := list.Locator.(*listItem)
	if !ok {
		document := list.Locator.(*documentText)
		parent = &listItem{document, document.root(), strings.Contains(document.text, "Secret")}
	}
	written := parent.top.child("items", nil)
	sources := make([]*diag.Source, len(items))
	for i := range items {
		item := *parent
		if written != nil && i < len(written.children) {
			item.top = written.children[i]
		}
		sources[i] = &diag.Source{File: list.File, Line: item.document.origin.Line + item.top.line - 1, Locator: &item}
	}
	return sources
}

// place is where one node was written.
type place struct {
	key          string // in its map; for a list item, the item's name if it has one
	text         string // the whole line
	line, column int    // from 1, within the document
	list         bool
	children     []*place
}

// child returns the place of a field or item, or nil. An item whose current
// form has a name is found by that, since a mutation may have moved it.
func (p *place) child(step string, current any) *place {
	if p.list {
		i, err := strconv.Atoi(step)
		step = value.StringAt(current, "name")
		if err == nil && i >= 0 && i < len(p.children) && (step == "" || step == p.children[i].key) {
			return p.children[i]
		}
		if step == "" {
			return nil
		}
	}
	for _, child := range slices.Backward(p.children) { // the last duplicate wins
		if child.key == step {
			return child
		}
	}
	return nil
}

// outliner reduces YAML nodes to places.
type outliner struct {
	lines    []string
	anchored map[*yaml.Node][]*place // so that an alias costs nothing
}

func outline(text string, top *yaml.Node) *place {
	if top == nil {
		return &place{line: 1}
	}
	o := outliner{lines: strings.Split(text, "\n"), anchored: map[*yaml.Node][]*place{}}
	return o.place("", top, top)
}

func (o *outliner) place(key string, at, node *yaml.Node) *place {
	p := &place{key: key, line: at.Line, column: at.Column}
	if at.Line <= len(o.lines) {
		p.text = strings.TrimSuffix(o.lines[at.Line-1], "\r")
	}
	if node.Alias != nil {
		node = node.Alias
	}
	p.list = node.Kind == yaml.SequenceNode
	var known bool
	if p.children, known = o.anchored[node]; !known {
		p.children = o.children(node)
		if node.Anchor != "" {
			o.anchored[node] = p.children
		}
	}
	return p
}

func (o *outliner) children(node *yaml.Node) []*place {
	var children []*place
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			children = append(children, o.place(nameOf(item), item, item))
		}
		return children
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, field := pair[0], pair[1]
		at := field
		if field.Line != key.Line && field.Kind != yaml.ScalarNode {
			at = key // a block starts on the next line, which belongs to its first child
		}
		switch child := o.place(key.Value, at, field); {
		case key.Tag != "!!merge":
			children = append(children, child)
		case child.list:
			for _, merged := range slices.Backward(child.children) {
				children = append(children, merged.children...)
			}
		default:
			children = append(children, child.children...)
		}
	}
	return children
}

func nameOf(item *yaml.Node) (name string) {
	if item.Alias != nil {
		item = item.Alias
	}
	if item.Kind != yaml.MappingNode {
		return ""
	}
	for pair := range slices.Chunk(item.Content, 2) {
		if pair[0].Value == "name" {
			name = pair[1].Value
		} else if pair[0].Tag == "!!merge" && name == "" {
			name = nameOf(pair[1])
		}
	}
	return name
}

// duplicateKeys warns of each key that a map repeats.
func (t *documentText) duplicateKeys() diag.List {
	var warnings diag.List
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		lines := map[string]int{}
		for i, child := range node.Content {
			visit(child)
			if node.Kind != yaml.MappingNode || i%2 == 1 || child.Tag == "!!merge" {
				continue
			}
			line := t.origin.Line + child.Line - 1
			if earlier, ok := lines[child.Value]; ok {
				warnings.Warnf(diag.InFile(t.origin.File, line), CodeDuplicate,
					"duplicate key %q: this value replaces the one on line %d%s", child.Value, earlier, separatorHint(child.Value))
			}
			lines[child.Value] = line
		}
	}
	if top := t.nodes(); top != nil {
		visit(top)
	}
	return warnings
}

func separatorHint(key string) string {
	if key == "apiVersion" {
		return "; is a --- missing between two objects?"
	}
	return ""
}
