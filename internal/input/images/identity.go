package images

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// checkIdentity compares what a certificate says about its holder with what the policy asks.
func checkIdentity(cert *x509.Certificate, signer rule.Signer) error {
	extensions, err := certificate.ParseExtensions(cert.Extensions)
	if err != nil {
		return rule.Reject("the signature's certificate is malformed: %v", err)
	}
	var mismatch error
	for _, identity := range signer.Identities {
		mismatch = cmp.Or(
			matchName("subject", cryptoutils.GetSubjectAlternateNames(cert), identity.Subject, identity.SubjectRegExp),
			matchName("issuer", []string{extensions.Issuer}, identity.Issuer, identity.IssuerRegExp),
		)
		if !rule.IsRejection(mismatch) {
			break
		}
	}
	if mismatch != nil {
		return mismatch
	}
	return checkExtensions(extensions, signer.Extensions)
}

// matchName needs one of the names to fit both the wildcard pattern and the regular expression.
func matchName(what string, names []string, pattern, expression string) error {
	if pattern == "" && expression == "" {
		return nil
	}
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return fmt.Errorf("%sRegExp: %w", what, err)
	}
	for _, name := range names {
		if value.Wildcard(cmp.Or(pattern, "*"), name) && compiled.MatchString(name) {
			return nil
		}
	}
	return rule.Reject("%s mismatch: expected %s, received %s", what, cmp.Or(pattern, expression), strings.Join(names, ", "))
}

// extensionNames returns Fulcio's extensions in the order of their OIDs. The seventh is a kind of subject.
func extensionNames() []string {
	return []string{
		"issuer", "githubWorkflowTrigger", "githubWorkflowSHA", "githubWorkflowName", "githubWorkflowRepository", "githubWorkflowRef", "", "issuer",
		"buildSignerURI", "buildSignerDigest", "runnerEnvironment", "sourceRepositoryURI", "sourceRepositoryDigest", "sourceRepositoryRef",
		"sourceRepositoryIdentifier", "sourceRepositoryOwnerURI", "sourceRepositoryOwnerIdentifier", "buildConfigURI", "buildConfigDigest",
		"buildTrigger", "runInvocationURI", "sourceRepositoryVisibilityAtSigning",
	}
}

// checkExtensions takes an extension by its name or by its OID.
func checkExtensions(extensions certificate.Extensions, wanted map[string]string) error {
	var actual map[string]string
	encoded, err := json.Marshal(extensions)
	if err := cmp.Or(err, json.Unmarshal(encoded, &actual)); err != nil {
		return err
	}
	known := map[string]string{}
	for i, name := range extensionNames() {
		if name != "" {
			known[strings.ToLower(name)], known[fmt.Sprintf("1.3.6.1.4.1.57264.1.%d", i+1)] = actual[name], actual[name]
		}
	}
	for _, name := range value.Keys(wanted) {
		switch got, ok := known[strings.ToLower(name)]; {
		case !ok:
			return fmt.Errorf("%q is no certificate extension of Fulcio", name)
		case !value.Wildcard(wanted[name], got):
			return rule.Reject("extension mismatch: expected %s for key %s, received %s", wanted[name], name, got)
		}
	}
	return nil
}
