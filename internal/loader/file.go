package loader

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/parallel"
)

// file is one input on its way from text to objects.
type file struct {
	unreadable *diag.Diagnostic
	named      bool
	size       int // in bytes
	parts      []part
}

// part is one document of a file, with what came of it.
type part struct {
	text     *documentText
	failure  *diag.Diagnostic // why it did not decode
	warnings diag.List        // those of Diagnostics that decoding gave
	Result
}

func newFile(name string, data []byte) *file {
	texts := split(name, data)
	f := &file{size: len(data), parts: make([]part, len(texts))}
	for i, text := range texts {
		f.parts[i].text = text
	}
	return f
}

// decodeFiles spreads documents, not files, over the workers: one file may hold them all.
func decodeFiles(files []*file, workers int, pack bool) {
	var parts []*part
	for _, f := range files {
		for i := range f.parts {
			parts = append(parts, &f.parts[i])
		}
	}
	parallel.For(workers, len(parts), func(i int) { parts[i].decode(pack) })
}

func (p *part) decode(pack bool) {
	tree, warnings, failure := decode(p.text)
	if p.failure = failure; tree == nil {
		return
	}
	p.classify(tree, p.text.source())
	if len(p.Objects) > 0 {
		p.warnings = warnings
		p.Diagnostics.Join(warnings)
	}
	if pack {
		p.text.pack()
		for _, o := range p.Objects {
			o.Pack()
		}
	}
}

// result decides what to make of the documents that did not decode. A
// repository holds much broken YAML that no cluster will ever see.
func (f *file) result() *Result {
	if f.unreadable != nil {
		return &Result{Diagnostics: diag.List{f.unreadable}}
	}
	result := &Result{}
	manifest := f.named || slices.ContainsFunc(f.parts, func(p part) bool { return len(p.Objects) > 0 })
	for _, p := range f.parts {
		switch {
		case p.failure == nil:
			result.Join(&p.Result)
		case manifest || looksLikeObject(p.text.text):
			result.Diagnostics = append(result.Diagnostics, p.failure)
		default:
			result.Skipped = append(result.Skipped, Skip{p.text.origin.File, notAnObject + ", and does not parse"})
		}
	}
	return result
}

var objectKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(apiVersion|kind)["']?\s*:`)
})

func looksLikeObject(text string) bool {
	// Without its zero bytes, UTF-16 that lacks a byte-order mark shows what it is.
	text = strings.ReplaceAll(text, "\x00", "")
	return (strings.Contains(text, "kind") || strings.Contains(text, "apiVersion")) && objectKey().MatchString(text)
}
