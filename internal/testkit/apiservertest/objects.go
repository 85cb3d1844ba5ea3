package apiservertest

import (
	"net/http"
	"os"
	"testing"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
)

// Path returns the URL path of a kind's collection. The namespace is "" for a cluster-scoped kind.
func Path(kind kube.Kind, namespace string) string {
	path := "/apis/" + kind.GroupVersion().String()
	if kind.Group == "" {
		path = "/api/" + kind.Version
	}
	if namespace != "" {
		path += "/namespaces/" + namespace
	}
	return path + "/" + kind.Plural
}

// Create sends a new object, which the server refuses if it has an unknown field.
func (s *Server) Create(catalog *kube.Catalog, o *kube.Object) (map[string]any, error) {
	return s.Do(http.MethodPost, Path(catalog.Kind(o.GVK()), o.Namespace)+"?fieldValidation=Strict", o.Tree())
}

// Install creates CRDs and waits until their kinds are served.
func (s *Server) Install(t *testing.T, crds []*kube.Object) {
	t.Helper()
	for _, crd := range crds {
		_, err := s.Create(nil, crd)
		check(t, err)
	}
	catalog := kube.NewCatalog(crds)
	for _, kind := range catalog.Kinds() {
		if catalog.CRDSchema(kind.GroupVersionKind) != nil {
			Eventually(t, func() error {
				_, err := s.Do(http.MethodGet, Path(kind, ""), nil)
				return err
			})
		}
	}
}

// KyvernoCRDs loads the folder that $KYVERNO_CRDS names: config/crds of a Kyverno
// release. It skips the test if there is none. The default is right for a package in internal.
func KyvernoCRDs(t *testing.T) []*kube.Object {
	t.Helper()
	folder, ok := os.LookupEnv("KYVERNO_CRDS")
	if !ok {
		folder = "../../../shared/corpus/kyverno/config/crds"
	}
	if _, err := os.Stat(folder); err != nil && !ok {
		t.Skip("Kyverno's CRDs are missing, so nothing is checked against them; set KYVERNO_CRDS to their folder")
	}
	result := loader.Load([]string{folder}, loader.Options{})
	check(t, result.Diagnostics.Err())
	return result.Objects
}
