// Package redact keeps the values of Secrets out of what kpol prints.
package redact

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Mask stands in for a value.
const Mask = "***"

// lastApplied repeats a whole object, values included.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// shortest is the length below which a value cannot be told from the words around it.
const shortest = 4

// IsSecret reports whether o, which may be nil, is a Secret.
func IsSecret(o *kube.Object) bool { return o != nil && o.Group == "" && o.Kind == "Secret" }

// Holds reports whether o, which may be nil, is a Secret or was rendered with the value of one.
func Holds(o *kube.Object) bool {
	return IsSecret(o) || o != nil && len(o.Substitution().Secrets) > 0
}

// Paths returns where an object holds secret values. It is nil for all but a Secret.
func Paths(o *kube.Object) []value.Path {
	if !IsSecret(o) {
		return nil
	}
	var paths []value.Path
	for _, field := range []string{"data", "stringData"} {
		entries, ok := o.Tree()[field].(map[string]any)
		if !ok && o.Tree()[field] != nil {
			paths = append(paths, value.Path{field})
		}
		for _, key := range value.Keys(entries) {
			paths = append(paths, value.Path{field, key})
		}
	}
	if o.Annotations().Has(lastApplied) {
		paths = append(paths, value.Path{"metadata", "annotations", lastApplied})
	}
	return paths
}

// Text masks, encoded or not, the values of Secrets that the objects hold. An object may be nil.
func Text(text string, objects ...*kube.Object) string {
	var secrets []string
	for _, o := range objects {
		if o != nil {
			secrets = append(secrets, o.Substitution().Secrets...)
		}
		for _, path := range Paths(o) {
			node, _ := value.Lookup(o.Tree(), path...)
			if node == nil {
				continue
			}
			written := value.Text(node)
			secrets = append(secrets, written)
			if decoded, err := base64.StdEncoding.DecodeString(written); err == nil && path[0] == "data" {
				secrets = append(secrets, strings.TrimSpace(string(decoded)))
			}
		}
	}
	// Longest first, so that no value survives because a part of it was masked.
	slices.SortStableFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range secrets {
		if len(secret) >= shortest {
			escaped := value.JSON(secret)
			text = strings.ReplaceAll(text, escaped[1:len(escaped)-1], Mask)
			text = strings.ReplaceAll(text, secret, Mask)
		}
	}
	return text
}
