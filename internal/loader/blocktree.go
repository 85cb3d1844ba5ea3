package loader

import (
	"strconv"
	"strings"
)

// What blockTree reads stays well inside the limits on a document, and the parser's on a key.
const (
	maxBlockDepth = 100
	maxPieceSize  = 500
)

// blockTree reads a map in plain block style off its indentation, several times as fast as the parser.
// It returns nil for any other document, and for one with a fault: the parser has the words for that.
func blockTree(text string) map[string]any {
	if len(text) > maxSize/2 {
		return nil
	}
	r := treeReader{text: text, lines: blockLines(text)}
	if len(r.lines) == 0 {
		return nil
	}
	if tree, ok := r.fields(0); ok && len(r.lines) == 0 {
		return tree
	}
	return nil
}

// treeReader takes from its lines those at the very indentation that it expects. So a line that
// goes on with a scalar is left over, and spoils the whole.
type treeReader struct {
	text  string
	lines []blockLine
}

func (r *treeReader) fields(depth int) (tree map[string]any, ok bool) {
	tree = map[string]any{}
	for indent := r.lines[0].start; len(r.lines) > 0 && r.lines[0].start == indent; {
		line := r.lines[0]
		key, size := line.key(), len(tree)
		if key == "" || len(key) > maxPieceSize || !isText(key) || depth > maxBlockDepth {
			return nil, false
		}
		r.lines = r.lines[1:]
		switch rest := line.after(len(key) + 1); {
		case strings.HasPrefix(rest.rest(), "|") || strings.HasPrefix(rest.rest(), ">"):
			tree[key], ok = r.blockScalar(rest, indent)
		case rest.rest() != "" && rest.rest()[0] != '#':
			tree[key], ok = rest.value()
		case len(r.lines) == 0 || !r.lines[0].opens(line):
			tree[key], ok = nil, true
		case r.lines[0].isItem():
			tree[key], ok = r.items(depth + 1)
		default:
			tree[key], ok = r.fields(depth + 1)
		}
		if repeated := len(tree) == size; repeated || !ok {
			return nil, false
		}
	}
	return tree, true
}

func (r *treeReader) items(depth int) (items []any, ok bool) {
	for indent := r.lines[0].start; len(r.lines) > 0 && r.lines[0].start == indent && r.lines[0].isItem(); {
		var item any
		if r.lines[0] = r.lines[0].after(1); r.lines[0].key() != "" {
			item, ok = r.fields(depth + 1)
		} else {
			item, ok = r.lines[0].value()
			r.lines = r.lines[1:]
		}
		if !ok {
			return nil, false
		}
		items = append(items, item)
	}
	return items, true
}

// blockScalar reads the lines below a header that says no more than whether to strip the last line break.
func (r *treeReader) blockScalar(header blockLine, parentIndent int) (text string, ok bool) {
	style, strip := strings.CutSuffix(strings.TrimRight(header.rest(), " "), "-")
	lines, ok := scalarLines(r.text[header.end:], parentIndent)
	if !ok || len(style) != 1 {
		return "", false
	}
	var out strings.Builder
	for i, line := range lines {
		switch {
		case i == 0:
		case style == "|" || line[0] == ' ' || lines[i-1][0] == ' ':
			out.WriteByte('\n')
		default:
			out.WriteByte(' ')
		}
		out.WriteString(line)
	}
	if !strip {
		out.WriteByte('\n')
	}
	for len(r.lines) > 0 && r.lines[0].number <= header.number+len(lines) {
		r.lines = r.lines[1:]
	}
	return out.String(), true
}

// scalarLines returns those of the block scalar that starts a text, without their indentation. There must be some, and none may be blank.
func scalarLines(text string, parentIndent int) (lines []string, ok bool) {
	indent, gap := indentOf(text), false
	for line := range strings.Lines(text) {
		content, ends := strings.CutSuffix(line, "\n")
		content = strings.TrimSuffix(content, "\r")
		switch start := indentOf(content); {
		case content == "":
			gap = true
		case start <= parentIndent && start < len(content):
			return lines, lines != nil
		case gap || !ends || start < indent || start == len(content):
			return nil, false
		default:
			lines = append(lines, content[indent:])
		}
	}
	return lines, lines != nil
}

// value reads what ends the line. All but the commonest spellings are the parser's to read.
func (l blockLine) value() (_ any, ok bool) {
	written := l.rest()
	switch written {
	case "{}":
		return map[string]any{}, true
	case "[]":
		return []any{}, true
	}
	if text, ok := l.scalar(); ok && written[0] != '{' && written[0] != '[' {
		if written[0] == '"' || written[0] == '\'' || isText(text) {
			return text, true
		}
		if text == "true" || text == "false" {
			return text == "true", true
		}
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && (text == "0" || text[0] > '0') {
			return n, true
		}
	}
	// Block scalars, tags and anchors reach beyond their line.
	if written == "" || len(written) > maxPieceSize || strings.IndexByte("|>!", written[0]) >= 0 || strings.Contains(written, "&") {
		return nil, false
	}
	parsed, err := parseOne("k: "+written, true)
	if err != nil {
		return nil, false
	}
	tree, err := toTree(parsed.(map[any]any)["k"])
	return tree, err == nil
}

// isText reports whether a plain scalar is surely no number, time, Boolean or null in YAML 1.1.
func isText(plain string) bool {
	switch first := plain[0]; {
	case first >= '0' && first <= '9' || first == '+' || first == '-' || first == '.':
		return strings.Trim(plain, "0123456789+-._:, abcdefABCDEFoOxXtTZinIN") != ""
	case len(plain) > len("false"):
		return true
	}
	switch strings.ToLower(plain) {
	case "y", "yes", "true", "on", "n", "no", "false", "off", "null", "~":
		return false
	}
	return true
}
