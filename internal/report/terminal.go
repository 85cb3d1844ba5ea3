package report

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fatih/color"

	"github.com/kpol-dev/kpol/internal/diag"
)

// Printable escapes whatever in a user's text a terminal would act on instead of show, line breaks included.
func Printable(text string) string {
	if !strings.ContainsFunc(text, isActive) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if isActive(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isActive(r rune) bool {
	return r < ' ' || r > '~' && (unicode.IsControl(r) || utf8.RuneError <= r && r <= 0xffff || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

func (o Options) paint(attribute color.Attribute, text string) string {
	if !o.Color {
		return text
	}
	painter := color.New(attribute)
	painter.EnableColor() // the caller knows the stream; the library only guesses from standard output
	return painter.Sprint(text)
}

// appendIndented writes text of any number of lines under a heading.
func appendIndented(out []byte, text string) []byte {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		out = fmt.Appendf(out, "   %s\n", Printable(strings.TrimRight(line, " \r\n")))
	}
	return out
}

// appendSnippet writes the line at a location, with a caret and a label under its column.
func (o Options) appendSnippet(out []byte, at diag.Location, label string) []byte {
	const width, lead = 160, 60 // compact JSON has very long lines
	line := []rune(strings.ReplaceAll(at.Text, "\t", " "))
	column := min(max(at.Column-1, 0), len(line))
	before, after := string(line[:column]), string(line[column:])
	if len(line) > width {
		if column > lead {
			before = "…" + string(line[column-lead:column])
		}
		if end := column + width - lead; end < len(line) {
			after = string(line[column:end]) + "…"
		}
	}
	before = Printable(before)
	number := fmt.Sprintf("%5d", at.Line)
	out = fmt.Appendf(out, "%s %s%s\n", o.paint(color.Faint, number+" |"), before, Printable(after))
	return fmt.Appendf(out, "%s %s%s\n", o.paint(color.Faint, strings.Repeat(" ", len(number))+" |"),
		strings.Repeat(" ", utf8.RuneCountInString(before)), o.paint(color.FgRed, strings.TrimSpace("^ "+Printable(label))))
}

// PrintableLines is Printable for a text whose line breaks should stay.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}
