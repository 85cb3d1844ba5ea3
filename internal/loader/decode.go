package loader

import (
	"errors"
	"io"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v2"
	"sigs.k8s.io/json"

	"github.com/kpol-dev/kpol/internal/diag"
)

// The limits on one document.
const (
	maxSize  = 16 << 20
	maxDepth = 1000
)

var (
	errTooBig  = errors.New("document is larger than the limit of 16 MiB, counting what its aliases expand to")
	errTooDeep = errors.New("document has more than the limit of 1,000 levels of nesting")
	errAliases = errors.New("document's aliases expand too far: kubectl refuses it, and the limit is 16 MiB")
)

// decode returns a document's tree, which is nil if it is empty or has a failure.
func decode(text *documentText) (tree any, warnings diag.List, failure *diag.Diagnostic) {
	if len(text.text) > maxSize && !mayBeList(text.text) {
		return nil, nil, explain(text, errTooBig)
	}
	if tree := blockTree(text.text); tree != nil {
		return tree, nil, nil
	}
	parse := parseYAML
	if text.json {
		parse = parseJSON
	}
	parsed, repeats, err := parse(text.text)
	if err == nil {
		tree, err = documentTree(parsed, len(text.text))
	}
	if err != nil {
		return nil, nil, explain(text, err)
	}
	if repeats {
		warnings = text.duplicateKeys()
	}
	return tree, warnings, nil
}

func parseJSON(text string) (parsed any, repeats bool, err error) {
	duplicates, err := json.UnmarshalStrict([]byte(text), &parsed, json.DisallowDuplicateFields)
	return parsed, len(duplicates) > 0, err
}

// parseYAML uses the parser behind sigs.k8s.io/yaml, and so behind kubectl,
// without that package's detour through JSON text.
func parseYAML(text string) (parsed any, repeats bool, err error) {
	parsed, err = parseOne(text, true)
	if _, repeats = errors.AsType[*yaml.TypeError](err); repeats {
		parsed, err = parseOne(text, false)
	}
	return parsed, repeats, err
}

func parseOne(text string, strict bool) (any, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.SetStrict(strict)
	var parsed, extra any
	if err := decoder.Decode(&parsed); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	// The parser stops where the top value ends, and what follows must not go unseen.
	switch err := decoder.Decode(&extra); {
	case errors.Is(err, io.EOF):
		return parsed, nil
	case err != nil:
		return nil, err
	}
	return nil, errors.New("a second document starts after an unusual line break")
}

// explain turns a parser's error into a diagnostic with the line of the file.
func explain(text *documentText, err error) *diag.Diagnostic {
	line, message := cutLine(strings.TrimPrefix(err.Error(), "yaml: "))
	switch {
	case strings.Contains(message, "excessive aliasing"):
		err = errAliases
	case strings.Contains(message, "exceeded max depth"):
		err = errTooDeep
	}
	if errors.Is(err, errTooBig) || errors.Is(err, errTooDeep) || errors.Is(err, errAliases) {
		return diag.Errorf(diag.InFile(text.origin.File, text.origin.Line), diag.CodeLimit, "%v", err)
	}

	line = min(line, strings.Count(strings.TrimSpace(text.text), "\n")+1)
	written := text.lineText(line)
	// These messages quote the document, which may be a Secret.
	switch {
	case strings.HasPrefix(message, "invalid map key"):
		message = "a map key is itself a map or a list"
	case strings.HasPrefix(message, "cannot decode"):
		message = "a value does not fit its !!tag"
	case strings.HasPrefix(message, "unknown anchor") && strings.Contains(text.text, "Secret"):
		message = "unknown anchor; quote a value that starts with *"
	}
	if cause := likelyCause(text.text, written); cause != "" {
		message += "; " + cause
	}
	return diag.Errorf(diag.InFile(text.origin.File, text.origin.Line+line-1), diag.CodeSyntax, "invalid YAML: %s", message)
}

// likelyCause names a common mistake in a document that does not parse at the given line, or gives "".
func likelyCause(text, line string) string {
	startsLine := func(prefix string) bool { return strings.Contains("\n"+text, "\n"+prefix) }
	switch {
	case strings.Contains(text, "\x00"):
		return "save the file as UTF-8"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "indent with spaces, not tabs"
	case startsLine("<<<<<<< "):
		return "the file has an unresolved merge conflict"
	case startsLine("```"):
		return "remove the Markdown fence"
	case strings.Contains(text, ":\u00a0") || startsLine("\u00a0"):
		return "replace the no-break spaces with plain ones"
	case startsLine("//") || strings.Contains(text, "  // "):
		return "// does not start a comment in JSON or YAML"
	case strings.Contains(line, "{{") || strings.Contains(text, ": {{"):
		return "quote a value that starts with {{, or render the template first"
	}
	return ""
}

// cutLine splits "line 3: message". Without a line, it gives the first.
func cutLine(text string) (line int, message string) {
	prefix, message, _ := strings.Cut(text, ": ")
	line, err := strconv.Atoi(strings.TrimPrefix(prefix, "line "))
	if err != nil {
		return 1, text
	}
	// The library counts from 1 in its scanner, but from 0 in its parser, which says these.
	for _, expected := range []string{"key", "node content", "'-' indicator", "',' or", "<document start>"} {
		if strings.HasPrefix(message, "did not find expected "+expected) {
			line++
		}
	}
	return line, message
}
