package images

import (
	"encoding/json"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

const (
	cosignArtifactType = "application/vnd.dev.cosign.artifact.sig.v1+json"
	bundleTypePrefix   = "application/vnd.dev.sigstore.bundle"
)

// cosignCheck judges what Cosign has attached to one image.
type cosignCheck struct {
	attachments
	tally
	trust *trust
}

func verifyCosign(a attachments, kind string, trusted *trust) ([]any, error) {
	c := &cosignCheck{a, tally{kind: kind}, trusted}
	formats := trusted.signer.Formats
	if formats&rule.CosignTags != 0 {
		suffix := signatureSuffix
		if kind != "" {
			suffix = attestationSuffix
		}
		c.judgeAll(c.tagged(suffix))
	}
	if formats&rule.CosignReferrers != 0 && kind == "" {
		c.judgeAll(c.attachedTo(c.image, ofType(cosignArtifactType)))
	}
	if formats&rule.SigstoreBundles != 0 {
		c.judgeAll(c.attachedTo(c.image, isBundle))
	} else if c.documents == nil && c.reasons == nil {
		if bundles, _ := c.attachedTo(c.image, isBundle); len(bundles) > 0 {
			c.add(nil, rule.Reject("the image has only Sigstore bundles, which need type: SigstoreBundle"))
		}
	}
	return c.result()
}

func isBundle(mediaType string) bool { return strings.HasPrefix(mediaType, bundleTypePrefix) }

func (c *cosignCheck) judgeAll(manifests []*manifest, err error) {
	if err != nil {
		c.add(nil, err)
		return
	}
	for _, m := range manifests {
		for _, layer := range m.Layers {
			c.judge(layer)
		}
	}
}

func (c *cosignCheck) judge(layer v1.Descriptor) {
	signed, err := c.parse(layer)
	if err != nil {
		c.add(nil, err)
		return
	}
	document, err := signed.document()
	switch {
	case err != nil:
		c.add(nil, rule.Reject("the signed payload is malformed: %v", err))
	case c.kind == "" || value.StringAt(document, "predicateType") == c.kind:
		if err = c.trust.verify(signed, &c.image.digest); err == nil {
			err = c.checkClaims(signed, document)
		}
		c.add(document, err)
	}
}

func (c *cosignCheck) parse(layer v1.Descriptor) (*signature, error) {
	data, err := c.read(layer)
	switch {
	case err != nil:
		return nil, err
	case isBundle(string(layer.MediaType)):
		return parseBundle(data)
	}
	return parseLayer(layer.Annotations, data, c.kind != "")
}

// checkClaims reads a verified payload. The library has already compared a statement's subject.
func (c *cosignCheck) checkClaims(signed *signature, document any) error {
	var annotations []map[string]any
	if signed.message != nil {
		if digest := value.StringAt(document, "critical", "image", "docker-manifest-digest"); digest != c.image.digest.String() {
			return rule.Reject("the signature is for another digest, %s", digest)
		}
		annotations = append(annotations, value.MapAt(document, "optional"))
	}
	if c.kind != "" {
		return nil
	}
	for _, subject := range value.ListAt(document, "subject") {
		if value.StringAt(subject, "digest", c.image.digest.Algorithm) == c.image.digest.Hex {
			annotations = append(annotations, value.MapAt(subject, "annotations"))
		}
	}
	wanted := c.trust.signer.Annotations
	for _, key := range value.Keys(wanted) {
		if len(annotations) == 0 || annotations[0][key] != wanted[key] {
			return rule.Reject("annotations mismatch: the signature does not say %s=%s", key, wanted[key])
		}
	}
	return nil
}

// unmarshal treats what does not parse as a bad signature: anyone who can push may have written it.
func unmarshal(what string, data []byte, out any) error {
	if err := json.Unmarshal(data, out); err != nil {
		return rule.Reject("the %s is malformed: %v", what, err)
	}
	return nil
}
