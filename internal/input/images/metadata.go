package images

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Metadata implements rule.Images.
func (s *Store) Metadata(reference string) (map[string]any, error) {
	return s.metadata.get(reference, func() (map[string]any, error) {
		found, err := s.find(reference)
		if err != nil {
			return nil, err
		}
		return found.describe()
	})
}

func (i image) describe() (map[string]any, error) {
	chosen, err := i.forPlatform()
	if err != nil {
		return nil, err
	}
	config, err := i.source.blob(pin(i.ref, chosen.Config.Digest))
	if err != nil {
		return nil, err
	}
	repository := i.ref.Context()
	tree := map[string]any{
		"image": i.ref.String(), "resolvedImage": pin(i.ref, i.digest).Name(),
		"registry": repository.RegistryStr(), "repository": repository.RepositoryStr(),
		"tag": "", "digest": i.digest.String(), "identifier": i.ref.Identifier(), "imageIndex": nil,
	}
	if tag, ok := i.ref.(name.Tag); ok {
		tree["tag"] = tag.TagStr()
	} else if both, err := kube.ParseImage(i.ref.String()); err == nil && both.Tag != "" {
		tree["tag"], tree["identifier"] = both.Tag, both.Tag+"@"+both.Digest
	}
	documents := map[string][]byte{"manifest": chosen.raw, "configData": config}
	if i.isIndex() {
		documents["imageIndex"] = i.raw
	}
	for key, raw := range documents {
		if tree[key], err = parseTree(raw); err != nil {
			return nil, fmt.Errorf("the %s of %s: %w", key, i.ref, err)
		}
	}
	tree["manifestList"] = tree["imageIndex"] // its name in an imageRegistry entry
	return tree, nil
}

var errNoPlatform = errors.New("has no manifest for linux/amd64")

// forPlatform returns the manifest itself, or the one of an index that Kyverno reads.
func (i image) forPlatform() (*manifest, error) {
	if !i.isIndex() {
		return i.manifest, nil
	}
	n := slices.IndexFunc(i.Manifests, func(d v1.Descriptor) bool {
		return d.Platform == nil || d.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: "amd64"})
	})
	if n < 0 {
		return nil, fmt.Errorf("the image %s %w", i.ref, errNoPlatform)
	}
	child := pin(i.ref, i.Manifests[n].Digest)
	chosen, err := i.source.manifest(child)
	if errors.Is(err, errNotFound) {
		return nil, rule.ImageUnavailable(child.String())
	}
	return chosen, err
}

// parseTree reads JSON with whole numbers as int64, like every other tree.
func parseTree(raw []byte) (any, error) {
	var tree any
	err := json.Unmarshal(raw, &tree)
	return tree, err
}
