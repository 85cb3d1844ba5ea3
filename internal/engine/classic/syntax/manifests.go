package syntax

import (
	"cmp"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Manifests asks for an object to be signed.
type Manifests struct {
	Attestors  []AttestorSet `json:"attestors"`
	Domain     string        `json:"annotationDomain"`
	Repository string        `json:"repository"`
	DryRun     struct {
		Enable    bool   `json:"enable"`
		Namespace string `json:"namespace"`
	} `json:"dryRun"`
	IgnoreFields []struct {
		Fields  []string        `json:"fields"`
		Objects []ObjectPattern `json:"objects"`
	} `json:"ignoreFields"`
}

// ObjectPattern names objects. A part may hold wildcards, and an empty one takes all.
type ObjectPattern struct {
	Group     string `json:"group"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Fits reports whether the pattern names the object.
func (p ObjectPattern) Fits(o *kube.Object) bool {
	fits := func(pattern, text string) bool { return value.Wildcard(cmp.Or(pattern, "*"), text) }
	return fits(p.Group, o.Group) && fits(p.Version, o.Version) && fits(p.Kind, o.Kind) && fits(p.Namespace, o.Namespace) && fits(p.Name, o.Name)
}
