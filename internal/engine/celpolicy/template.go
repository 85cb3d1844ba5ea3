package celpolicy

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/value"
)

type templateSpec struct {
	At          diag.Pos
	Value       string `json:"value" required:"true"`
	Interpolate string `json:"interpolate" enum:"none,cel"`
}

// mark encloses the number of a placeholder, whose expression need not be valid YAML. It is a private-use rune.
const mark = "\ue000"

// template is YAML documents with (( placeholders )).
type template struct {
	documents []map[string]any
	exprs     map[string]*celenv.Expr // by number
}

func (b *builder) template(spec *templateSpec) *template {
	at, text := spec.At.Field("value"), spec.Value
	t := &template{exprs: map[string]*celenv.Expr{}}
	var sources map[string]string
	var err error
	if spec.Interpolate == "cel" {
		text, sources, err = cutPlaceholders(text)
	}
	if err == nil {
		t.documents, err = parseDocuments(text)
	}
	b.problems.Add(at, diag.CodeSyntax, err)
	for _, document := range t.documents {
		value.Walk(document, func(path value.Path, node any) {
			if len(path) > 0 && strings.Contains(path[len(path)-1], mark) {
				b.problems.Errorf(at, diag.CodePolicy, "a placeholder cannot stand in a key")
			}
			parts := strings.Split(value.StringAt(node), mark)
			for i := 1; i < len(parts); i += 2 {
				t.exprs[parts[i]] = b.expr(sources[parts[i]], celenv.Any, at)
			}
		})
	}
	return t
}

func parseDocuments(text string) ([]map[string]any, error) {
	var documents []map[string]any
	reader := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))
	for {
		data, err := reader.Read()
		var document map[string]any
		if err == nil {
			err = yaml.Unmarshal(data, &document)
		}
		switch {
		case errors.Is(err, io.EOF) && documents == nil:
			return nil, errors.New("the template holds no object")
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, fmt.Errorf("in the template: %w", err)
		case document != nil:
			documents = append(documents, document)
		}
	}
}

// cutPlaceholders replaces each placeholder by its number between marks, and returns the expressions by number.
func cutPlaceholders(text string) (string, map[string]string, error) {
	var out strings.Builder
	sources := map[string]string{}
	for {
		before, rest, found := strings.Cut(text, "((")
		if !found {
			return out.String() + text, sources, nil
		}
		if literal, escaped := strings.CutSuffix(before, `\`); escaped {
			out.WriteString(literal + "((")
			text = rest
			continue
		}
		end := placeholderEnd(rest)
		if end < 0 {
			return "", nil, errors.New(`a placeholder is not closed by )); write \(( for a literal ((`)
		}
		number := strconv.Itoa(len(sources))
		sources[number], text = rest[:end], rest[end+len("))"):]
		out.WriteString(before + mark + number + mark)
	}
}

// placeholderEnd finds the first "))" that is outside the expression's own parentheses and strings.
func placeholderEnd(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '(':
			depth++
		case depth == 0 && strings.HasPrefix(text[i:], "))"):
			return i
		case c == ')':
			depth--
		}
	}
	return -1
}

func (t *template) generate(run *celenv.Run) error {
	for _, document := range t.documents {
		tree, err := t.render(run, document)
		if err == nil {
			err = run.Generate(value.StringAt(tree, "metadata", "namespace"), value.MapAt(tree))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *template) render(run *celenv.Run, node any) (any, error) {
	var err error
	switch node := node.(type) {
	case string:
		return t.interpolate(run, node)
	case []any:
		list := make([]any, len(node))
		for i := 0; i < len(node) && err == nil; i++ {
			list[i], err = t.render(run, node[i])
		}
		return list, err
	case map[string]any:
		entries := make(map[string]any, len(node))
		for _, key := range value.Keys(node) {
			if entries[key], err = t.render(run, node[key]); err != nil {
				break
			}
		}
		return entries, err
	}
	return node, nil
}

// interpolate keeps the type of a placeholder that is the whole text.
func (t *template) interpolate(run *celenv.Run, text string) (any, error) {
	parts := strings.Split(text, mark)
	for i := 1; i < len(parts); i += 2 {
		expr := t.exprs[parts[i]]
		v, err := run.Tree(expr)
		if err != nil {
			return nil, &exprError{expr, err}
		}
		if text == mark+parts[i]+mark {
			return v, nil
		}
		switch v.(type) {
		case nil, []any, map[string]any:
			return nil, &exprError{expr, fmt.Errorf("a %s cannot stand inside text", value.TypeName(v))}
		}
		parts[i] = value.Text(v)
	}
	return strings.Join(parts, ""), nil
}
