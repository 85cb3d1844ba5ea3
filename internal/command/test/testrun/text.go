package testrun

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/fatih/color"

	"github.com/kpol-dev/kpol/internal/report"
)

// Options shape the output.
type Options struct {
	Color   bool
	Verbose bool // list the checks that hold too
}

// WriteText writes failures and warnings, and a summary.
func WriteText(w io.Writer, tests []*Test, opts Options) error {
	out := bufio.NewWriter(w)
	line := func(place fmt.Stringer, attribute color.Attribute, label, text string) {
		paint := color.New(attribute, color.Bold)
		if paint.DisableColor(); opts.Color {
			paint.EnableColor()
		}
		fmt.Fprintf(out, "%s: %s  %s\n", report.Printable(place.String()), paint.Sprint(label), report.Printable(text))
	}
	var held, broke, warned int
	for _, t := range tests {
		if t.State() == NotRun {
			line(t.Pos.Locate(), color.FgYellow, "not run", t.Name+": "+t.Unsupported)
			continue
		}
		for _, check := range t.Checks {
			switch {
			case check.Failure != "":
				broke++
				line(check.Pos.Locate(), color.FgRed, "FAIL", check.Name+": "+check.Failure)
				for detail := range strings.Lines(check.Detail) {
					fmt.Fprintf(out, "    %s\n", report.Printable(strings.TrimSuffix(detail, "\n")))
				}
				continue
			case check.Warning != "":
				warned++
				line(check.Pos.Locate(), color.FgYellow, "warning", check.Name+": "+check.Warning)
			case opts.Verbose:
				line(check.Pos.Locate(), color.FgGreen, "ok", check.Name)
			}
			held++
		}
	}
	counts := Count(tests)
	fmt.Fprintf(out, "tests: passed %d, failed %d, broken %d, not run %d; expectations: held %d, failed %d, warnings %d\n",
		counts[Passed], counts[Failed], counts[Broken], counts[NotRun], held, broke, warned)
	return out.Flush()
}
