package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/fatih/color"

	"github.com/kpol-dev/kpol/internal/diag"
)

// Diagnostics writes problems with the input by file and line, without repeats.
// It quotes no source line, since a problem may lie in a Secret.
func Diagnostics(w io.Writer, problems diag.List, opts Options) error {
	sorted := problems.Sorted()
	return stream(w, opts.Workers, "", len(sorted), func(buffer []byte, i int) []byte {
		var out []byte
		problem := sorted[i]
		if at := problem.Pos.Locate(); at.File != "" {
			out = fmt.Appendf(out, "%s: ", opts.paint(color.Bold, Printable(at.String())))
		}
		tint := color.FgRed
		if problem.Severity == diag.Warning {
			tint = color.FgYellow
		}
		first, rest, _ := strings.Cut(problem.Message, "\n")
		out = fmt.Appendf(out, "%s: %s [%s]\n", opts.paint(tint, problem.Severity.String()), Printable(first), problem.Code)
		for line := range strings.Lines(rest) { // untrimmed: a compiler's caret must stay in its column
			out = fmt.Appendf(out, "   %s\n", Printable(strings.TrimSuffix(line, "\n")))
		}
		if problem.Fix != "" {
			out = appendIndented(out, "fix: "+problem.Fix)
		}
		return append(buffer, Inert(string(out))...)
	}, "")
}
