package images

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/hex"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/tlog"
	"github.com/sigstore/sigstore-go/pkg/verify"
	"github.com/sigstore/sigstore/pkg/cryptoutils"
	sigstore "github.com/sigstore/sigstore/pkg/signature"

	"github.com/kpol-dev/kpol/internal/engine/rule"
)

// verify checks one signature: its bytes, its log entry, and the signer's certificate.
// It calls the library's steps one by one, because verify.Verifier refuses certificates
// that Fulcio did not issue, and would ask for a trusted root even to reject a wrong key.
// The subject may be nil for a signature of a message.
func (t *trust) verify(s *signature, subject *v1.Hash) error {
	key, leaf := t.key, t.cert
	if key == nil {
		if len(s.certs) == 0 {
			return rule.Reject("the signature has no certificate")
		}
		key, leaf = s.certs[0].PublicKey, s.certs[0]
	}
	a, err := t.attempt(s, key)
	if err != nil {
		return err
	}
	if err := a.verifyBytes(subject); err != nil {
		return rule.Reject("invalid signature: %v", err)
	}
	if leaf != nil {
		if err := checkIdentity(leaf, t.signer); err != nil {
			return err
		}
	}
	times, err := a.signingTimes()
	if err != nil || leaf == nil {
		return err
	}
	return a.verifyCertificate(leaf, times)
}

// attempt is one signature under one key. To the library it is both the signed entity and the trusted material.
type attempt struct {
	verify.BaseSignedEntity
	root.BaseTrustedMaterial
	*signature
	trust    *trust
	key      crypto.PublicKey
	verifier sigstore.Verifier
}

func (t *trust) attempt(s *signature, key crypto.PublicKey) (*attempt, error) {
	verifier, err := sigstore.LoadVerifier(key, t.hash)
	if s.bundled && t.hash == crypto.SHA256 { // in a bundle, the hash follows from the key
		verifier, err = sigstore.LoadDefaultVerifier(key)
	}
	return &attempt{signature: s, trust: t, key: key, verifier: verifier}, err
}

func (a *attempt) SignatureContent() (verify.SignatureContent, error) { return a.content, nil }
func (a *attempt) TlogEntries() ([]*tlog.Entry, error)                { return a.entries, nil }
func (a *attempt) RekorLogs() map[string]*root.TransparencyLog        { return a.trust.logs }
func (a *attempt) CTLogs() map[string]*root.TransparencyLog           { return a.trust.cts }

func (a *attempt) PublicKeyVerifier(string) (root.TimeConstrainedVerifier, error) {
	return root.NewExpiringKey(a.verifier, time.Time{}, time.Time{}), nil
}

// VerificationContent is what the log must have recorded: the key's certificate, or else the key.
func (a *attempt) VerificationContent() (verify.VerificationContent, error) {
	if len(a.certs) > 0 && cryptoutils.EqualKeys(a.certs[0].PublicKey, a.key) == nil {
		return bundle.NewCertificate(a.certs[0]), nil
	}
	return &bundle.PublicKey{}, nil
}

func (a *attempt) verifyBytes(subject *v1.Hash) error {
	if a.message != nil {
		return a.verifier.VerifySignature(bytes.NewReader(a.content.Signature()), bytes.NewReader(a.message))
	}
	digest, err := hex.DecodeString(subject.Hex)
	if err != nil {
		return err
	}
	return verify.VerifySignatureWithArtifactDigests(a.content, &bundle.PublicKey{}, a,
		[]verify.ArtifactDigest{{Algorithm: subject.Algorithm, Digest: digest}})
}

func needsRoot(what string) error {
	return rule.Unavailable(what, "give a Sigstore trusted root with --trusted-root")
}

// signingTimes checks the log entry and the timestamps, and returns the times that they prove.
func (a *attempt) signingTimes() ([]time.Time, error) {
	var times []time.Time
	if !a.trust.signer.IgnoreLog {
		if a.entryErr != nil {
			return nil, a.entryErr
		}
		if len(a.entries) > 0 && len(a.trust.logs) == 0 {
			return nil, needsRoot("the key of the transparency log")
		}
		logged, err := verify.VerifyTlogEntry(a, a, 1, true)
		if err != nil {
			return nil, rule.Reject("the transparency log does not vouch for the signature: %v", err)
		}
		for _, stamp := range logged {
			times = append(times, stamp.Time)
		}
	}
	logged := len(times)
	for _, token := range a.timestamps {
		for _, authority := range a.trust.stampers {
			if stamp, err := authority.Verify(token, a.stamped); err == nil {
				times = append(times, stamp.Time)
			}
		}
	}
	if a.trust.signer.TSAChain != "" && len(a.timestamps) > 0 && len(times) == logged {
		return nil, rule.Reject("the signature's timestamp is not from the attestor's timestamp authority")
	}
	return times, nil
}

func (a *attempt) verifyCertificate(leaf *x509.Certificate, times []time.Time) error {
	if a.trust.cert != nil && a.trust.signer.Chain == "" {
		return checkValidity(leaf, times, a.trust.signer.Now) // the policy trusts this very certificate
	}
	if len(a.trust.authorities) == 0 {
		return needsRoot("the certificate authority for keyless signatures")
	}
	if err := checkValidity(leaf, times, a.trust.signer.Now); err != nil {
		return err
	}
	chains, err := a.chainsOf(leaf, append(times, a.trust.signer.Now)[0])
	switch {
	case err != nil:
		return rule.Reject("the certificate is not from a trusted authority: %v", err)
	case a.trust.signer.IgnoreSCT:
		return nil
	case len(a.trust.cts) == 0:
		return needsRoot("the key of the certificate transparency log")
	}
	if err := verify.VerifySignedCertificateTimestamp(chains, 1, a); err != nil {
		return rule.Reject("the certificate has no valid SCT: %v", err)
	}
	return nil
}

func checkValidity(leaf *x509.Certificate, times []time.Time, now time.Time) error {
	if len(times) == 0 {
		times = []time.Time{now}
	}
	for _, at := range times {
		if at.Before(leaf.NotBefore) || at.After(leaf.NotAfter) {
			return rule.Reject("the certificate is not valid at %s", at.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

func (a *attempt) chainsOf(leaf *x509.Certificate, at time.Time) (chains [][]*x509.Certificate, err error) {
	// crypto/x509 does not handle the OtherName that Fulcio may put into this extension.
	understood := *leaf
	understood.UnhandledCriticalExtensions = slices.DeleteFunc(slices.Clone(leaf.UnhandledCriticalExtensions), cryptoutils.SANOID.Equal)
	for _, authority := range a.trust.authorities {
		if fulcio, ok := authority.(*root.FulcioCertificateAuthority); ok && len(a.certs) > 1 {
			extended := *fulcio
			extended.Intermediates = slices.Concat(fulcio.Intermediates, a.certs[1:])
			authority = &extended
		}
		if chains, err = authority.Verify(&understood, at); err == nil {
			break
		}
	}
	return chains, err
}
