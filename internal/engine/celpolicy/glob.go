package celpolicy

import "github.com/gobwas/glob"

// imageGlob tells whether an image reference fits a glob of matchImageReferences.
type imageGlob func(reference string) bool

// compileImageGlob has a library of its own, because these globs are a language of their own.
// Unlike a Kyverno wildcard, one has [classes], {alternatives} and escapes, and can be malformed.
// Unlike in a path, * and ? also match a slash.
func compileImageGlob(pattern string) (imageGlob, error) {
	compiled, err := glob.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return compiled.Match, nil
}
