package images

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// manifest is an image manifest or an index.
type manifest struct {
	raw    []byte
	digest v1.Hash

	MediaType    types.MediaType `json:"mediaType"`
	ArtifactType string          `json:"artifactType"`
	Config       v1.Descriptor   `json:"config"`
	Layers       []v1.Descriptor `json:"layers"`
	Manifests    []v1.Descriptor `json:"manifests"`
	Subject      *v1.Descriptor  `json:"subject"`
}

func parseManifest(raw []byte) (*manifest, error) {
	m := &manifest{raw: raw}
	var err error
	if m.digest, _, err = v1.SHA256(bytes.NewReader(raw)); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(raw, m); err != nil {
		return nil, fmt.Errorf("the manifest %s: %w", m.digest, err)
	}
	if m.isIndex() {
		m.MediaType = cmp.Or(m.MediaType, types.OCIImageIndex)
	} else {
		m.MediaType = cmp.Or(m.MediaType, types.OCIManifestSchema1)
	}
	return m, nil
}

func (m *manifest) isIndex() bool { return m.Manifests != nil }

func (m *manifest) artifactType() string { return cmp.Or(m.ArtifactType, string(m.Config.MediaType)) }

func (m *manifest) descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: m.MediaType, Digest: m.digest, Size: int64(len(m.raw))}
}

// blobLimit leaves room for a large SBOM. The layers of an image are never read.
const blobLimit = 64 << 20

// readBlob reads and closes a blob, and checks its size and its digest.
func readBlob(blob io.ReadCloser, digest string) ([]byte, error) {
	defer blob.Close()
	var data bytes.Buffer
	actual, size, err := v1.SHA256(io.TeeReader(io.LimitReader(blob, blobLimit+1), &data))
	switch {
	case err != nil:
		return nil, err
	case size > blobLimit:
		return nil, fmt.Errorf("the blob %s is over the limit of %d MiB", digest, blobLimit>>20)
	case actual.String() != digest:
		return nil, fmt.Errorf("the blob %s is damaged: its digest is %s", digest, actual)
	}
	return data.Bytes(), nil
}
