package loader

import "strings"

// blockOutline reads the places of a document in plain block style off its
// indentation. Most manifests are so, and parsing them a second time was a
// fifth of a run. The text is known to parse. It returns nil for any other style.
func blockOutline(text string) *place {
	r := blockReader{lines: make([]blockLine, 0, strings.Count(text, "\n")+1)}
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if !isPrintableASCII(line) {
			return nil
		}
		if content := strings.TrimLeft(line, " "); content != "" && content[0] != '#' {
			r.lines = append(r.lines, blockLine{line, number, len(line) - len(content)})
		}
	}
	if len(r.lines) == 0 {
		return nil
	}
	r.places = make([]place, 0, len(r.lines)*5/4)
	top := r.place(r.lines[0])
	if !r.block(top, false) || len(r.lines) > 0 {
		return nil
	}
	return top
}

func isPrintableASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// blockLine is what is left of a line: its text from start on.
type blockLine struct {
	text          string
	number, start int
}

func (l blockLine) rest() string { return l.text[l.start:] }
func (l blockLine) isItem() bool { return strings.HasPrefix(l.rest(), "- ") }

func (l blockLine) after(n int) blockLine {
	l.start = len(l.text) - len(strings.TrimLeft(l.text[l.start+n:], " "))
	return l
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
	return strings.TrimRight(text, " "), startsPlain(text)
}

func startsPlain(text string) bool {
	return text != "" && strings.IndexByte("\"'[]{}&*!|>?#%:", text[0]) < 0 &&
		text != "-" && !strings.HasPrefix(text, "- ") && !strings.HasPrefix(text, "---")
}

type blockReader struct {
	lines  []blockLine
	places []place // room for many, to allocate them together
}

func (r *blockReader) place(l blockLine) *place {
	if len(r.places) == cap(r.places) {
		r.places = make([]place, 0, len(r.lines)+8)
	}
	r.places = append(r.places, place{text: l.text, line: l.number, column: l.start + 1, list: strings.HasPrefix(l.rest(), "[")})
	return &r.places[len(r.places)-1]
}

// block reads the map or list that starts on the next line into p. A map in a list gives p its name.
func (r *blockReader) block(p *place, inList bool) bool {
	indent := r.lines[0].start
	p.list = r.lines[0].isItem()
	for len(r.lines) > 0 && r.lines[0].start == indent && r.lines[0].isItem() == p.list {
		read := r.field
		if p.list {
			read = r.item
		}
		child, text := read()
		if child == nil {
			return false
		}
		if p.children = append(p.children, child); inList && child.key == "name" {
			p.key = text
		}
	}
	return len(r.lines) == 0 || r.lines[0].start <= indent // what is deeper goes on with a scalar
}

func (r *blockReader) item() (*place, string) {
	line := r.lines[0].after(1)
	p := r.place(line)
	if line.key() != "" {
		if r.lines[0] = line; r.block(p, true) {
			return p, ""
		}
	} else if text, ok := line.scalar(); ok && !strings.Contains(text, ": ") && !strings.HasSuffix(text, ":") {
		r.lines = r.lines[1:]
		return p, ""
	}
	return nil, ""
}

// field returns the place of a map's next entry, and its value if that is a scalar.
func (r *blockReader) field() (*place, string) {
	line := r.lines[0]
	key := line.key()
	if key == "" {
		return nil, ""
	}
	r.lines = r.lines[1:]
	if rest := line.after(len(key) + 1); rest.rest() != "" {
		text, ok := rest.scalar()
		if !ok {
			return nil, ""
		}
		p := r.place(rest)
		p.key = key
		return p, text
	}
	p := r.place(line)
	p.key = key
	nested := len(r.lines) > 0 && (r.lines[0].start > line.start || r.lines[0].start == line.start && r.lines[0].isItem())
	if !nested || !r.block(p, false) {
		return nil, ""
	}
	return p, ""
}
