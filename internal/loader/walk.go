package loader

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// input is a file to read.
type input struct {
	path, canonical string
	named           bool // by the user, and not just met in a folder
}

// walker finds the files that paths stand for.
type walker struct {
	files  Files
	result *Result // for what is skipped or unreadable
	inputs []input
	seen   map[string]bool // canonical paths, which also ends link loops
	links  []string        // followed last, so that a file goes by its own name if it can
}

func walk(files Files, paths []string, result *Result) []input {
	w := walker{files: files, result: result, seen: map[string]bool{}}
	named := map[string]bool{}
	for _, path := range paths {
		if path == "-" {
			w.add(input{path: stdinName, canonical: stdinName, named: true})
			continue
		}
		info, err := files.Stat(path)
		if err != nil {
			result.Diagnostics = append(result.Diagnostics, inputError(path, err))
			continue
		}
		in := input{path: filepath.Clean(path), canonical: files.Canonical(path), named: true}
		named[in.canonical] = true
		if info.IsDir() {
			w.folder(in)
		} else {
			w.add(in)
		}
	}
	for len(w.links) > 0 {
		link := w.links[0]
		w.links = w.links[1:]
		w.follow(link)
	}

	// What one path passed over or merely met, another may have named.
	for i, in := range w.inputs {
		w.inputs[i].named = in.named || named[in.canonical]
	}
	result.Skipped = slices.DeleteFunc(result.Skipped, func(s Skip) bool { return named[files.Canonical(s.Path)] })
	return w.inputs
}

func (w *walker) add(in input) {
	if !w.seen[in.canonical] {
		w.seen[in.canonical] = true
		w.inputs = append(w.inputs, in)
	}
}

func (w *walker) folder(dir input) {
	if w.seen[dir.canonical] {
		return
	}
	if !dir.named && strings.HasPrefix(filepath.Base(dir.path), ".") {
		w.result.Skipped = append(w.result.Skipped, Skip{dir.path, "hidden folder"})
		return
	}
	entries, err := w.files.ReadDir(dir.path)
	if err != nil {
		w.result.Diagnostics = append(w.result.Diagnostics, inputError(dir.path, err))
	}
	if !dir.named && slices.ContainsFunc(entries, isTestFile) {
		w.result.Skipped = append(w.result.Skipped, Skip{dir.path, "folder holds a test"})
		return
	}
	w.seen[dir.canonical] = true
	for _, entry := range entries {
		child := input{path: filepath.Join(dir.path, entry.Name()), canonical: filepath.Join(dir.canonical, entry.Name())}
		w.visit(child, entry.Type())
	}
}

func (w *walker) visit(in input, mode fs.FileMode) {
	switch {
	case mode&fs.ModeSymlink != 0:
		w.links = append(w.links, in.path)
	case mode.IsDir():
		w.folder(in)
	case mode.IsRegular() && isManifestName(in.path):
		w.add(in)
	}
}

func (w *walker) follow(link string) {
	info, err := w.files.Stat(link)
	switch {
	case err == nil && info.Mode()&fs.ModeSymlink == 0:
		w.visit(input{path: link, canonical: w.files.Canonical(link)}, info.Mode())
	case err != nil && isManifestName(link):
		w.result.Diagnostics = append(w.result.Diagnostics, inputError(link, err))
	default:
		w.result.Skipped = append(w.result.Skipped, Skip{link, "broken link"})
	}
}

func isManifestName(path string) bool {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

func isTestFile(entry fs.DirEntry) bool {
	switch entry.Name() {
	case "kyverno-test.yaml", "kyverno-test.yml", "chainsaw-test.yaml", "chainsaw-test.yml":
		return true
	}
	return false
}
