package rule

// Images answers questions about container images. It is safe for concurrent use.
// An image that is not at hand gives ErrUnavailable.
type Images interface {
	// Metadata returns an image's data under the keys image, resolvedImage,
	// registry, repository, tag, digest, identifier, imageIndex, manifest and configData.
	Metadata(reference string) (map[string]any, error)
}
