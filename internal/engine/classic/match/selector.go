package match

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Selector is a label selector whose matchLabels may hold wildcards.
type Selector struct {
	exact labels.Selector
	wild  map[string]string
}

// CompileSelector returns nil for a nil spec.
func CompileSelector(spec *metav1.LabelSelector) (*Selector, error) {
	if spec == nil {
		return nil, nil
	}
	plain := metav1.LabelSelector{MatchLabels: maps.Clone(spec.MatchLabels), MatchExpressions: spec.MatchExpressions}
	maps.DeleteFunc(plain.MatchLabels, isWild)
	wild := maps.Clone(spec.MatchLabels)
	maps.DeleteFunc(wild, func(key, text string) bool { return !isWild(key, text) })
	exact, err := metav1.LabelSelectorAsSelector(&plain)
	return &Selector{exact, wild}, err
}

func isWild(key, text string) bool { return value.HasWildcard(key) || value.HasWildcard(text) }

// Matches reports whether the labels fit. A nil Selector takes all.
func (s *Selector) Matches(have kube.Labels) bool {
	return s == nil || s.exact.Matches(have) && hasAll(have, s.wild)
}

// hasAll reports whether each pair of wildcards fits some entry.
func hasAll(have kube.Labels, want map[string]string) bool {
	for key, text := range want {
		if !hasOne(have, key, text) {
			return false
		}
	}
	return true
}

func hasOne(have kube.Labels, key, text string) bool {
	for name := range have {
		if value.Wildcard(key, name) && value.Wildcard(text, have.Get(name)) {
			return true
		}
	}
	return false
}
