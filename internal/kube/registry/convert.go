package registry

import (
	"errors"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// ErrWebhook is the error of a conversion that only the CRD's own webhook can make.
var ErrWebhook = errors.New("its CRD converts by a webhook")

// Convert returns an object in another version of its kind.
func Convert(catalog *kube.Catalog, o *kube.Object, version string) (*kube.Object, error) {
	if o.Version == version {
		return o, nil
	}
	target := o.GroupKind().WithVersion(version)
	from, to := builtIn(o.GVK()), builtIn(target)
	if from != nil && to != nil {
		return o.WithTree(to.codec.encode(from.Decode(o).Value, nil)), nil
	}
	if crd := catalog.CRD(o.GroupKind()); crd != nil {
		if strategy, _ := crd.Lookup("spec", "conversion", "strategy"); value.StringAt(strategy) == "Webhook" {
			return nil, ErrWebhook
		}
	}
	return o.With(target.GroupVersion().String(), "apiVersion"), nil
}
