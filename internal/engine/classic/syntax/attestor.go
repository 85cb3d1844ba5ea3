package syntax

import (
	"cmp"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
)

// AttestorSet is a list of signers, of which Count must have signed; without a Count, all.
type AttestorSet struct {
	At      diag.Pos
	Count   *int       `json:"count"`
	Entries []Attestor `json:"entries"`
}

// Attestor is one signer, or a set of them.
type Attestor struct {
	At           diag.Pos
	Keys         *Keys             `json:"keys"`
	Certificates *Certificates     `json:"certificates"`
	Keyless      *Keyless          `json:"keyless"`
	Nested       *AttestorSet      `json:"attestor"`
	Annotations  map[string]string `json:"annotations"`
	Repository   string            `json:"repository"`
	Algorithm    string            `json:"signatureAlgorithm"`
}

// Keys names a signer by its public keys.
type Keys struct {
	Logs
	PublicKeys string `json:"publicKeys"`
	KMS        string `json:"kms"`
	Algorithm  string `json:"signatureAlgorithm"`
	Secret     *struct {
		Name      string `json:"name" required:"true"`
		Namespace string `json:"namespace" required:"true"`
	} `json:"secret"`
}

// Certificates names a signer by its certificate.
type Certificates struct {
	Logs
	Cert  string `json:"cert"`
	Chain string `json:"certChain"`
}

// Keyless names a signer by its identity.
type Keyless struct {
	Logs
	Issuer        string            `json:"issuer"`
	IssuerRegExp  string            `json:"issuerRegExp"`
	Subject       string            `json:"subject"`
	SubjectRegExp string            `json:"subjectRegExp"`
	Roots         string            `json:"roots"`
	Extensions    map[string]string `json:"additionalExtensions"`
}

// Logs says which transparency logs must know a signature.
type Logs struct {
	Rekor struct {
		URL    string `json:"url"`
		Key    string `json:"pubkey"`
		Ignore bool   `json:"ignoreTlog"`
	} `json:"rekor"`
	CTLog struct {
		Key      string `json:"pubkey"`
		Ignore   bool   `json:"ignoreSCT"`
		TSAChain string `json:"tsaCertChain"`
	} `json:"ctlog"`
}

// Expanded returns the entries, with one for each key of an entry that lists several.
func (s AttestorSet) Expanded() []Attestor {
	const end = "-----END PUBLIC KEY-----"
	var entries []Attestor
	for _, entry := range s.Entries {
		if entry.Keys == nil || strings.Count(entry.Keys.PublicKeys, end) < 2 {
			entries = append(entries, entry)
			continue
		}
		for key := range strings.SplitAfterSeq(entry.Keys.PublicKeys, end) {
			if strings.HasSuffix(key, end) {
				single := entry
				single.Keys = &Keys{Logs: entry.Keys.Logs, PublicKeys: key, Algorithm: entry.Keys.Algorithm}
				entries = append(entries, single)
			}
		}
	}
	return entries
}

// Reference returns the key as PEM, or the URI of where it is kept.
func (k *Keys) Reference() string {
	if k.PublicKeys == "" && k.Secret != nil {
		return "k8s://" + k.Secret.Namespace + "/" + k.Secret.Name
	}
	return cmp.Or(k.PublicKeys, k.KMS)
}
