package plan

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// markdownBudget leaves room for the headings within GitHub's 65,536 characters for a comment.
const markdownBudget = 60_000

// writeMarkdown writes the plan as a pull-request comment. All of the users' text
// stands in code blocks, on lines that start with a mark or a deep indent, so none can close its block.
func (d *Document) writeMarkdown(w io.Writer) error {
	var out strings.Builder
	fmt.Fprintf(&out, "### kpol plan\n\n**%s**\n", d.summary())
	sections := slices.DeleteFunc(d.sections(), func(s *section) bool { return len(s.lines) == 0 })
	for i, s := range sections {
		limit := out.Len() + (markdownBudget-out.Len())/(len(sections)-i)
		fmt.Fprintf(&out, "\n#### %s\n\n```diff\n", s.title)
		left := s.lines
		for ; len(left) > 0 && out.Len()+len(left[0]) < limit; left = left[1:] {
			out.WriteString(left[0] + "\n")
		}
		out.WriteString("```\n")
		if len(left) > 0 {
			fmt.Fprintf(&out, "\n%d more lines do not fit in a comment.\n", len(left))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}
