package images_test

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/notaryproject/notation-core-go/signature/jws"
	"github.com/notaryproject/notation-go"
	notarysigner "github.com/notaryproject/notation-go/signer"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/testing/ca"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"

	"github.com/kpol-dev/kpol/internal/value"
)

const (
	reviewType = "https://example.com/review/v1"
	issuer     = "https://login.example.com"
	inToto     = "application/vnd.in-toto+json"
)

// signer is someone who signs, with the attestors that trust them.
// What they sign speaks of claimed, and is attached to image.
type signer interface {
	sign(image, claimed pushed)
	// attest signs one predicate and stores another, if the two differ.
	attest(image, claimed pushed, signed, stored tree)
	attestor() (verifyType string, classic, cel tree)
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func certPEM(cert *x509.Certificate) string {
	return string(must(cryptoutils.MarshalCertificateToPEM(cert)))
}

// newChain returns a code-signing key and certificate under a root of their own.
func newChain(edit func(leaf *x509.Certificate)) (key *ecdsa.PrivateKey, leaf, authority *x509.Certificate) {
	template := func(name string) *x509.Certificate {
		return &x509.Certificate{
			Subject:   pkix.Name{CommonName: name, Organization: []string{"Example"}, Province: []string{"WA"}, Country: []string{"US"}},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true,
		}
	}
	rootKey, key, authority, leaf := newKey(), newKey(), template("root"), template("signer")
	authority.IsCA, authority.KeyUsage = true, x509.KeyUsageCertSign
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}
	if edit != nil {
		edit(leaf)
	}
	authority = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, authority, authority, rootKey.Public(), rootKey))))
	return key, must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), rootKey)))), authority
}

// trustedRoot writes the trusted root of a virtual Sigstore, whose log IDs are still in hex.
func trustedRoot(t *testing.T, sigstore *ca.VirtualSigstore) string {
	t.Helper()
	logs, cts := sigstore.RekorLogs(), sigstore.CTLogs()
	for _, group := range []map[string]*root.TransparencyLog{logs, cts} {
		for id, log := range group {
			log.ID = must(hex.DecodeString(id))
		}
	}
	trusted := must(root.NewTrustedRoot(root.TrustedRootMediaType01, sigstore.FulcioCertificateAuthorities(), cts, sigstore.TimestampingAuthorities(), logs))
	path := filepath.Join(t.TempDir(), "trusted_root.json")
	must(0, os.WriteFile(path, must(trusted.MarshalJSON()), 0o600))
	return path
}

// cosigner signs in Cosign's formats.
type cosigner struct {
	key          crypto.Signer
	cert         *x509.Certificate   // may be nil
	log, stamper *ca.VirtualSigstore // may be nil
	loggedAt     time.Time
	bundles      bool
	annotations  tree
	classic, cel tree
}

func keySigner() *cosigner {
	s := &cosigner{key: newKey()}
	s.classic = tree{"keys": tree{"publicKeys": s.pem(), "rekor": tree{"ignoreTlog": true}}}
	s.cel = tree{"key": tree{"data": s.pem()}, "ctlog": tree{"insecureIgnoreTlog": true}}
	return s
}

func loggedKeySigner(sigstore *ca.VirtualSigstore) *cosigner {
	s := &cosigner{key: newKey(), log: sigstore, loggedAt: time.Now()}
	s.classic, s.cel = tree{"keys": tree{"publicKeys": s.pem()}}, tree{"key": tree{"data": s.pem()}}
	return s
}

// certSigner is trusted by its own certificate, or by the root above it.
func certSigner(field string) *cosigner {
	key, leaf, authority := newChain(nil)
	trusted := certPEM(map[string]*x509.Certificate{"cert": leaf, "certChain": authority}[field])
	return &cosigner{
		key: key, cert: leaf,
		classic: tree{"certificates": tree{field: trusted, "rekor": tree{"ignoreTlog": true}, "ctlog": tree{"ignoreSCT": true}}},
		cel:     tree{"certificate": tree{field: tree{"value": trusted}}, "ctlog": tree{"insecureIgnoreTlog": true, "insecureIgnoreSCT": true}},
	}
}

// keylessSigner ignores SCTs, which the virtual Sigstore does not issue.
func keylessSigner(sigstore *ca.VirtualSigstore, email string) *cosigner {
	cert, key, err := sigstore.GenerateLeafCert(email, issuer)
	must(0, err)
	return &cosigner{
		key: key.(crypto.Signer), cert: cert, log: sigstore, loggedAt: time.Now(),
		classic: tree{"keyless": tree{"subject": email, "issuer": issuer, "ctlog": tree{"ignoreSCT": true}}},
		cel:     tree{"keyless": tree{"identities": []any{tree{"subject": email, "issuer": issuer}}}, "ctlog": tree{"insecureIgnoreSCT": true}},
	}
}

func (s *cosigner) inBundles() *cosigner {
	s.bundles = true
	return s
}

func (s *cosigner) attestor() (verifyType string, classic, cel tree) {
	return map[bool]string{false: "Cosign", true: "SigstoreBundle"}[s.bundles], s.classic, tree{"name": "trusted", "cosign": s.cel}
}

func (s *cosigner) pem() string {
	if s.cert != nil {
		return certPEM(s.cert)
	}
	return string(must(cryptoutils.MarshalPublicKeyToPEM(s.key.Public())))
}

func (s *cosigner) signBytes(message []byte) []byte {
	return must(must(signature.LoadSigner(s.key, crypto.SHA256)).SignMessage(bytes.NewReader(message)))
}

func hashOf(data []byte) tree {
	sum := sha256.Sum256(data)
	return tree{"algorithm": "sha256", "value": hex.EncodeToString(sum[:])}
}

var encode = base64.StdEncoding.EncodeToString

// enter returns a log entry and the log's signed promise for it.
func (s *cosigner) enter(kind string, spec tree) (entry tlog.RekorPayload, promise []byte) {
	body := value.JSON(tree{"apiVersion": "0.0.1", "kind": kind, "spec": spec})
	entry = tlog.RekorPayload{Body: encode([]byte(body)), IntegratedTime: s.loggedAt.Unix(), LogIndex: 1, LogID: must(s.log.RekorLogID())}
	return entry, must(s.log.RekorSignPayload(entry))
}

func (s *cosigner) layerAnnotations(sig []byte, kind string, spec tree) map[string]string {
	annotations := map[string]string{"dev.cosignproject.cosign/signature": encode(sig)}
	if s.cert != nil {
		annotations["dev.sigstore.cosign/certificate"] = s.pem()
	}
	if s.log != nil {
		entry, promise := s.enter(kind, spec)
		annotations["dev.sigstore.cosign/bundle"] = value.JSON(tree{"SignedEntryTimestamp": promise, "Payload": entry})
	}
	if s.stamper != nil {
		annotations["dev.sigstore.cosign/rfc3161timestamp"] = value.JSON(tree{"SignedRFC3161Timestamp": must(s.stamper.TimestampResponse(sig))})
	}
	return annotations
}

func (s *cosigner) sign(image, claimed pushed) {
	if s.bundles {
		s.state(image, claimed, "https://sigstore.dev/cosign/sign/v1", tree{}, tree{})
		return
	}
	payload := []byte(value.JSON(tree{"critical": tree{"image": tree{"docker-manifest-digest": claimed.Digest.String()}}, "optional": s.annotations}))
	sig := s.signBytes(payload)
	image.attachByTag(".sig", "application/vnd.dev.cosign.simplesigning.v1+json", payload, s.layerAnnotations(sig, "hashedrekord",
		tree{"data": tree{"hash": hashOf(payload)}, "signature": tree{"content": sig, "publicKey": tree{"content": []byte(s.pem())}}}))
}

func (s *cosigner) attest(image, claimed pushed, signed, stored tree) {
	s.state(image, claimed, reviewType, signed, stored)
}

func (s *cosigner) state(image, claimed pushed, kind string, signed, stored tree) {
	statement := func(predicate tree) []byte {
		subject := tree{"name": "image", "digest": tree{"sha256": claimed.Digest.Hex}}
		return []byte(value.JSON(tree{"_type": "https://in-toto.io/Statement/v1", "subject": []any{subject}, "predicateType": kind, "predicate": predicate}))
	}
	sig := s.signBytes(dsse.PAE(inToto, statement(signed)))
	envelope := tree{"payloadType": inToto, "payload": statement(stored), "signatures": []any{tree{"sig": sig}}}
	data := []byte(value.JSON(envelope))
	logged := tree{"envelopeHash": hashOf(data), "payloadHash": hashOf(statement(signed)), "signatures": []any{tree{"signature": sig, "verifier": []byte(s.pem())}}}
	if !s.bundles {
		image.attachByTag(".att", "application/vnd.dsse.envelope.v1+json", data, s.layerAnnotations(nil, "dsse", logged))
		return
	}
	material := tree{"publicKey": tree{"hint": "key"}}
	if s.cert != nil {
		material = tree{"x509CertificateChain": tree{"certificates": []any{tree{"rawBytes": s.cert.Raw}}}}
	}
	if s.log != nil {
		entry, promise := s.enter("dsse", logged)
		material["tlogEntries"] = []any{tree{
			"logIndex": entry.LogIndex, "logId": tree{"keyId": must(hex.DecodeString(entry.LogID))}, "integratedTime": entry.IntegratedTime,
			"kindVersion": tree{"kind": "dsse", "version": "0.0.1"}, "canonicalizedBody": entry.Body, "inclusionPromise": tree{"signedEntryTimestamp": promise},
		}}
	}
	const mediaType = "application/vnd.dev.sigstore.bundle+json;version=0.1"
	image.attachReferrer(mediaType, mediaType, []byte(value.JSON(tree{"mediaType": mediaType, "verificationMaterial": material, "dsseEnvelope": envelope})))
}

// notarizer signs with the Notary library.
type notarizer struct {
	notation.Signer
	authority string
}

func notarySigner(edit func(*x509.Certificate)) notarizer {
	key, leaf, authority := newChain(edit)
	return notarizer{must(notarysigner.NewGenericSigner(key, []*x509.Certificate{leaf, authority})), certPEM(authority)}
}

func (n notarizer) attestor() (verifyType string, classic, cel tree) {
	return "Notary", tree{"certificates": tree{"cert": n.authority}}, tree{"name": "trusted", "notary": tree{"certs": tree{"value": n.authority}}}
}

func (n notarizer) sign(image, claimed pushed) {
	target := oci.Descriptor{MediaType: string(claimed.MediaType), Digest: digest.Digest(claimed.Digest.String()), Size: claimed.Size}
	envelope, _, err := n.Sign(context.Background(), target, notation.SignerSignOptions{SignatureMediaType: jws.MediaTypeEnvelope})
	must(0, err)
	image.attachReferrer("application/vnd.cncf.notary.signature", jws.MediaTypeEnvelope, envelope)
}

func (n notarizer) attest(image, claimed pushed, signed, stored tree) {
	original := claimed.attachReferrer(reviewType, "application/json", []byte(value.JSON(signed)))
	n.sign(image.attachReferrer(reviewType, "application/json", []byte(value.JSON(stored))), original)
}
