package fix

import (
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/kpol-dev/kpol/internal/value"
)

// member is an entry or an item of a collection in brackets.
type member struct {
	origin int // its index as written, or -1
	text   string
}

// span is where a member was written.
type span struct{ from, to int }

func (e *editor) editFlowMap(node *yaml.Node, old, want map[string]any) {
	entries, added := entriesOf(node, old, want)
	var spans []span
	var members []member
	for i, en := range entries {
		spans = append(spans, span{e.start(en.key), e.end(en.node)})
		if name := en.key.Value; !en.removed {
			members = append(members, member{i, e.within(spans[i].from, spans[i].to, func() {
				if !en.shadowed {
					e.setFlowValue(en.node, old[name], want[name], spans[i])
				}
			})})
		}
	}
	for _, name := range added {
		members = append(members, member{-1, e.scalar(name, 0, true) + ": " + e.flowAt(want[name], spans[len(spans)-1])})
	}
	e.join(spans, members)
}

func (e *editor) editFlowList(node *yaml.Node, old, want []any) {
	var spans []span
	var members []member
	for _, item := range node.Content {
		spans = append(spans, span{e.start(item), e.end(item)})
	}
	for i, origin := range pair(old, want, "") {
		if origin < 0 {
			members = append(members, member{origin, e.flowAt(want[i], spans[0])})
			continue
		}
		members = append(members, member{origin, e.within(spans[origin].from, spans[origin].to, func() {
			e.setFlowValue(node.Content[origin], old[origin], want[i], spans[origin])
		})})
	}
	e.join(spans, members)
}

func (e *editor) setFlowValue(node *yaml.Node, old, want any, beside span) {
	if !e.descend(node, old, want) && !e.setScalar(node, want, true) {
		e.replace(e.content(node), e.end(node), e.flowAt(want, beside))
	}
}

// flowAt writes a value for a collection in brackets. JSON goes over several lines if its neighbour has a line of its own.
func (e *editor) flowAt(v any, beside span) string {
	if e.json && e.startsLine(beside.from) {
		return e.indentedJSON(v, e.lead(beside.from))
	}
	if e.json {
		return value.JSON(v)
	}
	return e.flow(v)
}

// join writes the members in place of the spans. Each keeps the comment after it, and neighbours all that stood between them.
func (e *editor) join(spans []span, members []member) {
	final := len(spans) - 1
	separator, end, overLines := ", ", spans[final].to, e.startsLine(spans[final].from)
	if overLines {
		separator = "," + e.newline + e.lead(spans[final].from)
	}
	comment := func(origin int) string {
		if origin < 0 || !overLines {
			return ""
		}
		rest := strings.TrimPrefix(e.text[spans[origin].to:e.lineEnd(spans[origin].to)], ",")
		if !strings.HasPrefix(strings.TrimSpace(rest), "#") {
			return ""
		}
		return rest
	}
	var out strings.Builder
	for i, m := range members {
		out.WriteString(m.text)
		switch {
		case i == len(members)-1 && m.origin == final:
		case i == len(members)-1:
			if out.WriteString(comment(m.origin)); comment(final) != "" {
				end = e.lineEnd(end)
			}
		case m.origin >= 0 && members[i+1].origin == m.origin+1 && spans[m.origin].to <= spans[m.origin+1].from:
			out.WriteString(e.text[spans[m.origin].to:spans[m.origin+1].from])
		default:
			out.WriteString("," + comment(m.origin) + separator[1:])
		}
	}
	e.replace(spans[0].from, end, out.String())
}
