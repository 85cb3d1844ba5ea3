package testrun

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/loader"
)

// Find returns the test documents in the given files, and in the test files of the
// given folders. Tests often live in hidden folders, so only .git is left out.
func Find(paths []string, otherName string, isTest func(loader.Document) bool) (tests []loader.Document, problems diag.List) {
	names := []string{"kyverno-test.yaml", "kyverno-test.yml", "chainsaw-test.yaml", "chainsaw-test.yml", otherName}
	seen := map[string]bool{}
	for _, root := range paths {
		// The separator makes the walk follow a link to a folder.
		start := root
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			start += string(filepath.Separator)
		}
		err := filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
			switch path = filepath.Clean(path); {
			case err != nil:
				problems.Add(diag.InFile(path, 0), diag.CodeInput, err)
			case entry.IsDir() && entry.Name() == ".git":
				return filepath.SkipDir
			case !entry.IsDir() && !seen[path] && (path == filepath.Clean(root) || slices.Contains(names, entry.Name())):
				seen[path] = true
				tests = append(tests, readTests(path, isTest, &problems)...)
			}
			return nil
		})
		problems.Add(diag.InFile(root, 0), diag.CodeInput, err)
	}
	return tests, problems
}

func readTests(path string, isTest func(loader.Document) bool, problems *diag.List) []loader.Document {
	docs, found := loader.ReadDocuments(path)
	problems.Join(found)
	tests := slices.DeleteFunc(docs, func(doc loader.Document) bool { return !isTest(doc) })
	if len(tests) == 0 && !found.HasErrors() {
		problems.Errorf(diag.InFile(path, 0), diag.CodeInput, "the file holds no Kyverno or Chainsaw test")
	}
	return tests
}
