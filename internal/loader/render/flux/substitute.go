package flux

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader/render/unit"
	"github.com/kpol-dev/kpol/internal/value"
)

// variables are those of a Flux Kustomization's postBuild.
type variables struct {
	active  bool // Flux substitutes nothing, not even a default, unless it is given variables
	values  map[string]string
	secret  map[string]bool // by name
	sources map[*kube.Object]*unit.Unit
}

func (s *syncing) sources() []any { return value.ListAt(s.spec, "postBuild", "substituteFrom") }

func (s *syncing) variables() *variables {
	inline := value.MapAt(s.spec, "postBuild", "substitute")
	v := &variables{
		active: len(inline)+len(s.sources()) > 0 || value.StringAt(s.spec, "postBuild", "substituteStrategy") == "Always",
		values: map[string]string{}, secret: map[string]bool{}, sources: map[*kube.Object]*unit.Unit{},
	}
	for _, reference := range s.sources() {
		o, holder := s.walk.lookup(s.from, s.object, value.StringAt(reference, "kind"), s.object.Namespace, value.StringAt(reference, "name"))
		if o == nil {
			continue
		}
		v.sources[o] = holder
		isSecret := o.Kind == "Secret"
		v.set(value.MapAt(o.Tree(), "data"), isSecret, isSecret)
		v.set(value.MapAt(o.Tree(), "stringData"), isSecret, false)
	}
	v.set(inline, false, false)
	return v
}

func (v *variables) set(entries map[string]any, secret, encoded bool) {
	for name, entry := range entries {
		text := value.Text(entry)
		if strings.HasPrefix(text, "ENC[") { // by SOPS
			continue
		}
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && encoded {
			text = string(decoded)
		}
		v.values[name], v.secret[name] = strings.ReplaceAll(text, "\n", ""), secret
	}
}

var optOut = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^    kustomize\.toolkit\.fluxcd\.io/substitute: disabled$`)
})

// textOf returns a JSON document as the YAML in which Flux substitutes, unless Flux leaves it alone.
func (v *variables) textOf(document string) (text string, substituted bool) {
	if !v.active || !strings.Contains(document, "$") {
		return "", false
	}
	converted, err := yaml.JSONToYAML([]byte(document))
	return string(converted), err == nil && !optOut().Match(converted)
}

// substitute returns a JSON document with its variables replaced. Like Flux it substitutes
// in the text, so that a variable can be a number. One without a value stays as written.
func (v *variables) substitute(document string) (string, kube.Substitution) {
	text, substituted := v.textOf(document)
	if !substituted {
		return document, kube.Substitution{}
	}
	var unset, secrets []string
	text = replaceExpressions(text, func(written string) string {
		text, err := evaluate(written, func(name string) (string, bool) {
			text, ok := v.values[name]
			if v.secret[name] {
				secrets = append(secrets, text)
			}
			return text, ok
		})
		if err == nil {
			return text
		}
		unset = append(unset, variableOf(written))
		return written
	})
	return text, kube.Substitution{Unset: slices.Compact(slices.Sorted(slices.Values(unset))), Secrets: secrets}
}
