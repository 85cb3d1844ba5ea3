package fix

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kpol-dev/kpol/internal/value"
)

// style writes new values the way a document writes its own.
type style struct {
	newline string
	step    int  // of indentation
	compact bool // a list's dashes stand under its key
	json    bool
}

func styleOf(top *yaml.Node, newline string) style {
	s := style{newline: newline, json: top.Style&yaml.FlowStyle != 0 && len(top.Content) > 0 && top.Content[0].Style == yaml.DoubleQuotedStyle}
	var visit func(node *yaml.Node)
	visit = func(node *yaml.Node) {
		for i, child := range node.Content {
			if node.Kind == yaml.MappingNode && i%2 == 1 && len(child.Content) > 0 && child.Content[0].Line > node.Content[i-1].Line {
				key := node.Content[i-1]
				s.compact = s.compact || child.Kind == yaml.SequenceNode && child.Column == key.Column
				if child.Kind == yaml.MappingNode {
					s.step = cmp.Or(s.step, child.Content[0].Column-key.Column)
				}
			}
			visit(child)
		}
	}
	if visit(top); s.step <= 0 {
		s.step = 2
	}
	return s
}

// keysInOrder sorts keys, with the name first as people write it.
func keysInOrder(entries map[string]any) []string {
	keys := value.Keys(entries)
	if i := slices.Index(keys, "name"); i > 0 {
		keys = slices.Insert(slices.Delete(keys, i, i+1), 0, "name")
	}
	return keys
}

func nodeOf(v any) *yaml.Node {
	node := &yaml.Node{}
	switch v := v.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range keysInOrder(v) {
			node.Content = append(node.Content, nodeOf(key), nodeOf(v[key]))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range v {
			node.Content = append(node.Content, nodeOf(item))
		}
	default:
		// The encoder quotes what YAML 1.1 would misread. It takes any JSON scalar, but garbles some blocks of text.
		if node.Encode(v) != nil || strings.Contains(value.StringAt(v), "\n") && !isPlainBlock(value.StringAt(v)) {
			node = &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value.Text(v)}
		}
	}
	return node
}

// isPlainBlock reports whether text can stand under | without taking in the lines around it.
func isPlainBlock(text string) bool {
	return strings.TrimSuffix(text, "\n") == strings.TrimSpace(text) && text != "\n"
}

func (s style) encode(node *yaml.Node) string {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	if encoder.SetIndent(s.step); s.compact {
		encoder.CompactSeqIndent()
	}
	_ = encoder.Encode(node) // what fails here does not read back
	return strings.TrimSuffix(out.String(), "\n")
}

// block returns the lines of a map or list in block style.
func (s style) block(v any) []string { return strings.Split(s.encode(nodeOf(v)), "\n") }

// indented starts each line with a line break.
func (s style) indented(lines []string, indent int) string {
	var out strings.Builder
	for _, line := range lines {
		if out.WriteString(s.newline); line != "" {
			out.WriteString(strings.Repeat(" ", indent) + line)
		}
	}
	return out.String()
}

func (s style) flow(v any) string { return s.inBrackets(nodeOf(v)) }

func (s style) inBrackets(node *yaml.Node) string {
	text := s.encode(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{node}})
	return strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
}

// scalar writes a value of one line. A string gets the given quotes, if any.
func (s style) scalar(v any, quotes yaml.Style, flow bool) string {
	node := nodeOf(v)
	if _, isText := v.(string); isText && quotes != 0 {
		node.Style = quotes
	}
	switch {
	case s.json:
		return value.JSON(v)
	case flow:
		return s.inBrackets(node)
	}
	return s.encode(node)
}

func (s style) indentedJSON(v any, margin string) string {
	step := strings.Repeat(" ", s.step)
	if strings.HasPrefix(margin, "\t") {
		step = "\t"
	}
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(value.JSON(v)), margin, step) // it is valid JSON
	return strings.ReplaceAll(out.String(), "\n", s.newline)
}
