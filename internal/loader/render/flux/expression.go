package flux

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/fluxcd/pkg/envsubst"
)

// replaceExpressions replaces each escaped dollar and each ${…}.
func replaceExpressions(text string, replace func(written string) string) string {
	var out strings.Builder
	for {
		start := strings.IndexByte(text, '$')
		if start < 0 {
			return out.String() + text
		}
		out.WriteString(text[:start])
		written, found := leadingExpression(text[start:])
		if found {
			out.WriteString(replace(written))
		} else {
			written = "$"
			out.WriteString(written)
		}
		text = text[start+len(written):]
	}
}

// maxBraces bounds the search for the end of an expression that has none.
const maxBraces = 32

// unparsed matches what looks like a variable, such as a shell's ${list[0]}.
var unparsed = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\$\{#?\w+(?:[^{}]|\{[^{}]*\})*\}`) })

// leadingExpression asks Flux's parser where an expression ends, since its braces need not be balanced.
func leadingExpression(text string) (written string, found bool) {
	if !strings.HasPrefix(text, "${") {
		return "$$", strings.HasPrefix(text, "$$")
	}
	end := 0
	for range maxBraces {
		next := strings.IndexByte(text[end:], '}')
		if next < 0 {
			break
		}
		end += next + 1
		if _, err := envsubst.Parse(text[:end]); err == nil {
			return text[:end], true
		}
	}
	written = unparsed().FindString(text)
	return written, written != ""
}

// variableOf returns the name that an expression starts with.
func variableOf(expression string) string {
	name := strings.TrimLeft(expression, "${#")
	rest := strings.TrimLeftFunc(name, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	return name[:len(name)-len(rest)]
}

// evaluate survives the library's panic on a substring of negative length, such as ${A:2:-1}.
func evaluate(expression string, lookup func(name string) (string, bool)) (text string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return envsubst.Eval(expression, lookup)
}
