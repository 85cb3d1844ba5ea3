package images_test

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore-go/pkg/testing/ca"

	"github.com/kpol-dev/kpol/internal/value"
)

const everyImageSigned = `images.containers.all(image, verifyImageSignatures(image, [attestors.trusted]) > 0)`

// policiesFor returns a policy of each family that wants a signature, and one that wants an approving review.
func policiesFor(s signer) (signatures, attestations map[string]tree) {
	kind, classic, cel := s.attestor()
	attestation, field := tree{"name": "review", "intoto": tree{"type": reviewType}}, ".predicate.approved"
	if kind == "Notary" {
		attestation, field = tree{"name": "review", "referrer": tree{"type": reviewType}}, ".approved"
	}
	approved := []any{tree{"all": []any{tree{"key": "{{ approved }}", "operator": "Equals", "value": true}}}}
	return map[string]tree{
			"verifyImages":          verifyImages(tree{"type": kind, "attestors": attestors(classic)}),
			"ImageValidatingPolicy": imagePolicy(tree{"attestors": []any{cel}}, everyImageSigned),
		}, map[string]tree{
			"verifyImages": verifyImages(tree{"type": kind, "attestations": []any{tree{"type": reviewType, "attestors": attestors(classic), "conditions": approved}}}),
			"ImageValidatingPolicy": imagePolicy(tree{"attestors": []any{cel}, "attestations": []any{attestation}},
				`images.containers.all(image, verifyAttestationSignatures(image, attestations.review, [attestors.trusted]) > 0)`,
				`images.containers.all(image, extractPayload(image, attestations.review)`+field+` == true)`),
		}
}

func TestEveryAttestor(t *testing.T) {
	sigstore := must(ca.NewVirtualSigstore())
	root := trustedRoot(t, sigstore)
	for _, tt := range []struct {
		name         string
		referrersAPI bool
		newSigner    func(email string) signer
	}{
		{"key", true, func(string) signer { return keySigner() }},
		{"logged key", true, func(string) signer { return loggedKeySigner(sigstore) }},
		{"certificate", true, func(string) signer { return certSigner("cert") }},
		{"certificate chain", true, func(string) signer { return certSigner("certChain") }},
		{"keyless", true, func(email string) signer { return keylessSigner(sigstore, email) }},
		{"key in a bundle", false, func(string) signer { return keySigner().inBundles() }},
		{"keyless in a bundle", true, func(email string) signer { return keylessSigner(sigstore, email).inBundles() }},
		{"Notary", true, func(string) signer { return notarySigner(nil) }},
		{"Notary without the referrers API", false, func(string) signer { return notarySigner(nil) }},
	} {
		t.Run(tt.name, func(t *testing.T) {
			registry, trusted, stranger := newRegistry(t, tt.referrersAPI), tt.newSigner("dev@example.com"), tt.newSigner("stranger@example.com")
			image := map[string]pushed{}
			var pods []any
			for _, name := range []string{"signed", "unsigned", "stranger", "copied", "tampered", "disapproved"} {
				image[name] = registry.push(name)
				pods = append(pods, pod(name, image[name]))
			}
			yes, no := tree{"approved": true}, tree{"approved": false}
			for name, who := range map[string]signer{"signed": trusted, "stranger": stranger} {
				who.sign(image[name], image[name])
				who.attest(image[name], image[name], yes, yes)
			}
			trusted.sign(image["copied"], image["signed"])
			trusted.attest(image["copied"], image["signed"], yes, yes)
			trusted.attest(image["tampered"], image["tampered"], no, yes)
			trusted.attest(image["disapproved"], image["disapproved"], no, no)

			want := map[string]string{"signed": "pass: *", "unsigned": "fail: *", "stranger": "fail: *", "copied": "fail: *", "tampered": "fail: *"}
			signatures, attestations := policiesFor(trusted)
			var runs [][]string
			for i, policies := range []map[string]tree{signatures, attestations} {
				for family, policy := range policies {
					args := []string{"-p", write(t, policy), "-r", write(t, pods...), "--trusted-root", root}
					runs = append(runs, args)
					what := family + []string{" for signatures", " for attestations"}[i]
					expect(t, what+" from the registry", verdicts(t, append(args, "--registry")...), want)
					expect(t, what+" from a layout", verdicts(t, append(args, "--images", save(t, args...))...), want)
				}
				want["disapproved"] = "fail: *"
			}

			registry.Close()
			for _, args := range runs {
				expect(t, "with the registry down", verdicts(t, append(args, "--registry")...),
					map[string]string{"signed": "error: *is unavailable*", "unsigned": "error: *is unavailable*"})
			}
		})
	}
}

func TestTrust(t *testing.T) {
	sigstore, other := must(ca.NewVirtualSigstore()), must(ca.NewVirtualSigstore())
	root := trustedRoot(t, sigstore)
	keyless := func(edit func(*cosigner)) *cosigner {
		s := keylessSigner(sigstore, "dev@example.com")
		if edit != nil {
			edit(s)
		}
		return s
	}
	inTime := func(s *cosigner) { s.log, s.stamper = nil, sigstore }
	annotated := keySigner()
	annotated.annotations = tree{"env": "prod"}
	tomorrow := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	withRoot, later := []string{"--trusted-root", root}, []string{"--trusted-root", root, "--now", tomorrow}
	noLog := tree{"keyless": tree{"rekor": tree{"ignoreTlog": true}}}

	registry := newRegistry(t, true)
	for _, tt := range []struct {
		name   string
		signer signer
		patch  tree // to the attestor that trusts the signer
		args   []string
		want   string
	}{
		{"a wildcard subject", keyless(nil), tree{"keyless": tree{"subject": "*@example.com"}}, withRoot, "pass: *"},
		{"a subject by expression", keyless(nil), tree{"keyless": tree{"subject": nil, "subjectRegExp": "^ops@"}}, withRoot, "fail: *subject mismatch*"},
		{"another issuer", keyless(nil), tree{"keyless": tree{"issuer": "https://other"}}, withRoot, "fail: *issuer mismatch*"},
		{"an extension by OID", keyless(nil), tree{"keyless": tree{"additionalExtensions": tree{"1.3.6.1.4.1.57264.1.1": issuer}}}, withRoot, "pass: *"},
		{"a missing extension", keyless(nil), tree{"keyless": tree{"additionalExtensions": tree{"githubWorkflowSha": "1"}}}, withRoot, "fail: *extension mismatch*"},
		{"no trusted root", keyless(nil), nil, nil, "error: *--trusted-root*"},
		{"another authority", keylessSigner(other, "dev@example.com"), noLog, withRoot, "fail: *not from a trusted authority*"},
		{"another log", keyless(func(s *cosigner) { s.log = other }), nil, withRoot, "fail: *log does not vouch*"},
		{"logged after the certificate ended", keyless(func(s *cosigner) { s.loggedAt = time.Now().Add(30 * time.Minute) }), nil, withRoot, "fail: *outside certificate validity*"},
		{"no log entry", keyless(func(s *cosigner) { s.log = nil }), nil, withRoot, "error: *transparency log is unavailable*"},
		{"no SCT", keyless(nil), tree{"keyless": tree{"ctlog": nil}}, withRoot, "fail: *no valid SCT*"},
		{"the log proves the time", keyless(nil), nil, later, "pass: *"},
		{"a timestamp proves the time", keyless(inTime), noLog, later, "pass: *"},
		{"nothing proves the time", keyless(nil), noLog, later, "fail: *not valid at*"},
		{"a key does not stand in for a certificate", loggedKeySigner(sigstore), tree{"keys": nil, "keyless": tree{"subject": "*"}}, withRoot, "fail: *no certificate*"},
		{"an annotation", annotated, tree{"annotations": tree{"env": "prod"}}, nil, "pass: *"},
		{"another annotation", annotated, tree{"annotations": tree{"env": "dev"}}, nil, "fail: *annotations mismatch*"},
		{"another hash", keySigner(), tree{"signatureAlgorithm": "sha512"}, nil, "fail: *invalid signature*"},
		{"a key service", keySigner(), tree{"keys": tree{"publicKeys": nil, "kms": "awskms:///alias/a"}}, nil, "error: *awskms*unavailable*"},
		{"no key at all", keySigner(), tree{"keys": tree{"publicKeys": "nonsense"}}, nil, "error: *public key*"},
		{"a certificate that can be revoked", notarySigner(func(c *x509.Certificate) { c.OCSPServer = []string{registry.URL + "/ocsp"} }), nil, nil, "error: *revocation*"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			image := registry.push("app")
			tt.signer.sign(image, image)
			kind, classic, _ := tt.signer.attestor()
			policy := verifyImages(tree{"type": kind, "attestors": attestors(value.Merge(classic, tt.patch))})
			got := verdicts(t, append([]string{"--registry", "-p", write(t, policy), "-r", write(t, pod("app", image))}, tt.args...)...)
			expect(t, "verdict", got, map[string]string{"app": tt.want})
		})
	}
	_, requests := registry.traffic()
	for path := range requests {
		if !strings.HasPrefix(path, "/v2/") {
			t.Errorf("%s was requested, which is no registry's path", path)
		}
	}
}
