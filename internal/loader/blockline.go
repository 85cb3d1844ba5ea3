package loader

import "strings"

// blockLine is what is left of a line in block style: its text from start on.
type blockLine struct {
	text          string
	number, start int
	end           int // of the line and its break, in the document
}

// blockLines returns the lines that have content, or nil for a text that is not all printable ASCII.
func blockLines(text string) []blockLine {
	lines, number, end := make([]blockLine, 0, strings.Count(text, "\n")+1), 0, 0
	for line := range strings.Lines(text) {
		number, end = number+1, end+len(line)
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if !isPrintableASCII(line) {
			return nil
		}
		if start := indentOf(line); start < len(line) && line[start] != '#' {
			lines = append(lines, blockLine{line, number, start, end})
		}
	}
	return lines
}

func indentOf(line string) (indent int) {
	for indent < len(line) && line[indent] == ' ' {
		indent++
	}
	return indent
}

func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

func (l blockLine) rest() string { return l.text[l.start:] }
func (l blockLine) isItem() bool { return strings.HasPrefix(l.rest(), "- ") }

func (l blockLine) after(n int) blockLine {
	l.start += n + indentOf(l.text[l.start+n:])
	return l
}

// opens reports whether the line starts the block that is the value of a key with nothing after it.
func (l blockLine) opens(key blockLine) bool {
	return l.start > key.start || l.start == key.start && l.isItem()
}

// key returns the plain key that the line starts with, or "".
func (l blockLine) key() string {
	key, _, found := strings.Cut(l.rest(), ": ")
	if !found {
		key, found = strings.CutSuffix(key, ":")
	}
	if !found || !startsPlain(key) || strings.Contains(key, " ") || strings.Contains(key, "<") {
		return ""
	}
	return key
}

// scalar returns the value that ends the line, if it has no parts with places of their own.
func (l blockLine) scalar() (text string, ok bool) {
	text = strings.TrimRight(l.rest(), " ")
	switch {
	case text == "{}" || text == "[]":
		return "", true
	case len(text) > 1 && (text[0] == '"' || text[0] == '\''):
		inner := text[1 : len(text)-1]
		return inner, text[len(text)-1] == text[0] && !strings.ContainsAny(inner, `"'\`)
	}
	text, _, _ = strings.Cut(text, " #")
	return strings.TrimRight(text, " "), startsPlain(text) && !strings.Contains(text, ": ") && !strings.HasSuffix(text, ":")
}

func startsPlain(text string) bool {
	return text != "" && strings.IndexByte("\"'[]{}&*!|>?#%:,@`", text[0]) < 0 &&
		text != "-" && !strings.HasPrefix(text, "- ") && !strings.HasPrefix(text, "---")
}
