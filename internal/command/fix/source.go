package fix

import (
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v3"
)

const (
	blanks        = " \t\r\n"
	byteOrderMark = "\ufeff"
)

// offsets holds where each line of a text starts, and then its length.
type offsets []int

func lineStarts(text string) offsets {
	starts := offsets{0}
	for line := range strings.Lines(text) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	return starts
}

func (o offsets) start(line int) int { return o[min(max(line, 1), len(o))-1] }

// source finds the bytes of YAML nodes, of which the parser gives only the line and column.
type source struct {
	text  string
	lines offsets
}

// start returns where a node starts, with its anchor and tag.
func (s source) start(node *yaml.Node) int {
	at := s.lines.start(node.Line)
	for range node.Column - 1 {
		_, size := utf8.DecodeRuneInString(s.text[at:])
		at += size
	}
	return at
}

// content returns where a node starts, after its anchor and tag.
func (s source) content(node *yaml.Node) int {
	at := s.start(node)
	for at < len(s.text) && (s.text[at] == '&' || s.text[at] == '!') {
		word := strings.IndexAny(s.text[at:]+" ", blanks)
		if s.text[at] == '&' && node.Anchor != "" { // the parser needs no blank after an anchor
			word = min(word, len("&"+node.Anchor))
		}
		if at += word; isNothing(node) {
			break
		}
		at = s.skip(at, blanks)
	}
	return at
}

func isNothing(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style&^yaml.TaggedStyle == 0
}

// skip passes over comments and the given characters.
func (s source) skip(at int, characters string) int {
	for at < len(s.text) {
		switch {
		case s.text[at] == '#':
			at = s.lineEnd(at)
		case strings.IndexByte(characters, s.text[at]) >= 0:
			at++
		default:
			return at
		}
	}
	return at
}

// past returns the offset after the byte at an offset.
func (s source) past(at int) int { return min(at+1, len(s.text)) }

// end returns the offset after a node's last character.
func (s source) end(node *yaml.Node) int {
	at := s.content(node)
	switch n := len(node.Content); {
	case node.Kind == yaml.AliasNode:
		return s.spell(at, "*"+node.Value)
	case node.Style&yaml.FlowStyle != 0 && n == 0:
		return s.past(s.skip(s.past(at), blanks))
	case node.Style&yaml.FlowStyle != 0:
		return s.past(s.skip(s.end(node.Content[n-1]), blanks+","))
	case n > 0:
		return s.end(node.Content[n-1])
	case node.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		return s.quotedEnd(at)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return s.spell(s.lineEnd(at), node.Value)
	}
	return s.spell(at, node.Value)
}

// spell passes over a value that is written without escapes, however it is folded and indented.
func (s source) spell(at int, text string) int {
	for i := range len(text) {
		if strings.IndexByte(blanks, text[i]) < 0 {
			at = s.past(len(s.text) - len(strings.TrimLeft(s.text[at:], blanks)))
		}
	}
	return at
}

func (s source) quotedEnd(start int) int {
	for at := start + 1; at < len(s.text); at++ {
		switch quote := s.text[start]; {
		case quote == '"' && s.text[at] == '\\', quote == '\'' && strings.HasPrefix(s.text[at:], "''"):
			at++
		case s.text[at] == quote:
			return at + 1
		}
	}
	return len(s.text)
}

// lineEnd returns the offset of the line break after an offset.
func (s source) lineEnd(at int) int {
	if n := strings.IndexAny(s.text[at:], "\r\n"); n >= 0 {
		return at + n
	}
	return len(s.text)
}

// lead returns what stands on the line before an offset.
func (s source) lead(at int) string { return s.text[strings.LastIndexByte(s.text[:at], '\n')+1 : at] }

// previousLineEnd returns the offset of the line break before an offset, or -1 on the first line.
func (s source) previousLineEnd(at int) int {
	start := at - len(s.lead(at))
	if start == 0 {
		return -1
	}
	return len(strings.TrimSuffix(s.text[:start-1], "\r"))
}

func (s source) startsLine(at int) bool { return strings.TrimSpace(s.lead(at)) == "" }
