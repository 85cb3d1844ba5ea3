package helm

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/value"
)

// template is a file of a chart.
type template struct {
	file, text string // the text is empty if the file does not show it
}

// templateLocator finds the line of a template that wrote a field.
type templateLocator struct {
	template
	output   string
	inOutput diag.Locator
}

// Locate implements diag.Locator.
func (l *templateLocator) Locate(path value.Path, tree any) diag.Location {
	rendered := l.inOutput.Locate(path, tree)
	at := l.place(rendered.Line)
	at.Exact = rendered.Exact
	if at.Line > 0 && rendered.Column > 0 {
		at.Column = min(rendered.Column, len(at.Text))
	} else {
		at.Text = ""
	}
	return at
}

// place returns the template's line for a line of its output. That is known only if
// both have as many lines that start with its indentation and key.
func (l *templateLocator) place(line int) diag.Location {
	output, unknown := strings.Split(l.output, "\n"), diag.Location{File: l.file}
	if line < 1 || line > len(output) {
		return unknown
	}
	rendered := strings.TrimRight(output[line-1], " \r")
	key, _, _ := strings.Cut(rendered, ":")
	startsAlike := func(text string) bool { return strings.HasPrefix(strings.TrimRight(text, " \r")+":", key+":") }
	rank, total := 0, 0
	for i, text := range output {
		if startsAlike(text) {
			if total++; i < line-1 {
				rank++
			}
		}
	}
	var places []diag.Location
	for i, text := range strings.Split(l.text, "\n") {
		if startsAlike(text) {
			places = append(places, diag.Location{File: l.file, Line: i + 1, Text: strings.TrimRight(text, " \r")})
		}
	}
	if len(places) != total || places[rank].Text != rendered && !strings.Contains(places[rank].Text, "{{") {
		return unknown
	}
	return places[rank]
}

// steadyFunctions replace the template functions that would make two runs differ.
func steadyFunctions(now time.Time) map[string]any {
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // the values are judged, never deployed
	from := func(alphabet string) func(int) string {
		return func(length int) string {
			text := make([]byte, min(max(length, 0), 1<<20))
			for i := range text {
				text[i] = alphabet[random.IntN(len(alphabet))]
			}
			return string(text)
		}
	}
	hex, alphanumeric := from(digits+"abcdef"), from(digits+lower+upper)
	return map[string]any{
		"now":          func() time.Time { return now },
		"randAlpha":    from(lower + upper),
		"randAlphaNum": alphanumeric,
		"randAscii":    alphanumeric,
		"randNumeric":  from(digits),
		"randBytes":    func(length int) string { return base64.StdEncoding.EncodeToString([]byte(alphanumeric(length))) },
		"randInt":      func(low, high int) int { return low + random.IntN(high-low) },
		"uuidv4":       func() string { return hex(8) + "-" + hex(4) + "-4" + hex(3) + "-8" + hex(3) + "-" + hex(12) },
	}
}
