package loader

import (
	"encoding/json"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// split cuts a file into documents without parsing them as YAML, so that they
// decode in parallel and a broken one stands alone. It leaves out those that hold only comments.
func split(name string, data []byte) []*documentText {
	// These decoders replace what is invalid, and never fail.
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	text := string(data)
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}

	var documents []*documentText
	start, startLine := -1, 0 // of the open document's first content
	offset, number := 0, 0
	closeAt := func(end int) {
		if start >= 0 {
			documents = appendValues(documents, name, text[start:end], startLine)
		}
		start = -1
	}
	for line := range strings.Lines(text) {
		number++
		content := strings.TrimPrefix(line, "\ufeff") // joined files keep their marks
		marked := isMarker(content)
		if marked {
			closeAt(offset)
		}
		if start < 0 && hasContent(content, marked) {
			start, startLine = offset+len(line)-len(content), number
		}
		offset += len(line)
	}
	closeAt(len(text))
	return documents
}

// isMarker reports whether a line starts or ends a document. YAML allows
// neither marker at the start of a line inside any value.
func isMarker(line string) bool {
	return (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")) &&
		(len(line) == 3 || strings.IndexByte(" \t\r\n#", line[3]) >= 0)
}

func hasContent(line string, marked bool) bool {
	if marked {
		line = line[3:]
	}
	rest := strings.TrimSpace(line)
	return rest != "" && rest[0] != '#' && !strings.HasPrefix(line, "%YAML") && !strings.HasPrefix(line, "%TAG")
}

// appendValues adds the text between two markers: one YAML document, or a stream of JSON objects.
func appendValues(documents []*documentText, name, text string, line int) []*documentText {
	for startsLikeJSON(text) {
		var value skippedValue
		decoder := json.NewDecoder(strings.NewReader(text))
		valid := decoder.Decode(&value) == nil
		end := int(decoder.InputOffset())
		if !valid {
			// It may still be YAML. If it is not, the next object is not lost with it.
			if end = strings.Index(text, "\n{"); end < 0 {
				break
			}
		}
		documents = append(documents, newDocumentText(name, line, text[:end], valid))
		rest := strings.TrimLeft(text[end:], " \t\r\n")
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	if text == "" {
		return documents
	}
	return append(documents, newDocumentText(name, line, text, false))
}

func startsLikeJSON(text string) bool {
	const space = " \t\r\n"
	rest, ok := strings.CutPrefix(strings.TrimLeft(text, space), "{")
	return ok && strings.HasPrefix(strings.TrimLeft(rest, space), `"`)
}

// skippedValue lets a JSON decoder find the end of a value without building it.
type skippedValue struct{}

func (skippedValue) UnmarshalJSON([]byte) error { return nil }
