package report

import (
	"net/http"
	"testing"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/loader"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
	"github.com/kpol-dev/kpol/internal/testkit/apiservertest"
	"github.com/kpol-dev/kpol/internal/testkit/outcometest"
	"github.com/kpol-dev/kpol/internal/value"
)

func TestAPIServerAcceptsTheOutput(t *testing.T) {
	var crds []*kube.Object
	for _, crd := range apiservertest.KyvernoCRDs(t) {
		if crd.Name == "updaterequests.kyverno.io" || value.StringAt(crd.Tree(), "spec", "group") == "wgpolicyk8s.io" {
			crds = append(crds, crd)
		}
	}
	server := apiservertest.Start(t)
	server.Install(t, crds)
	for _, name := range []string{"shop", "kyverno"} {
		if _, err := server.Create(nil, outcometest.Object(t, "-", "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}")); err != nil {
			t.Fatal(err)
		}
	}

	for _, tt := range []struct {
		format string
		scope  policyreport.Scope
	}{
		{"json", policyreport.ByResource},
		{"json", policyreport.ByNamespace},
		{"yaml", policyreport.ByCluster},
		{"yaml", policyreport.ByHelm},
		{"requests", ""},
		{"events", ""},
	} {
		t.Run(tt.format+" "+string(tt.scope), func(t *testing.T) {
			objects := loader.Parse("out", write(tt.format, outcometest.Sample(t), Options{Scope: tt.scope, ChunkSize: 2})).Objects
			if len(objects) < 2 {
				t.Fatalf("got %d objects", len(objects))
			}
			for _, object := range objects {
				checkAccepted(t, server, object)
			}
		})
	}
}

// checkAccepted stores an object until the test ends.
func checkAccepted(t *testing.T, server *apiservertest.Server, object *kube.Object) {
	t.Helper()
	var catalog *kube.Catalog
	stored, err := server.Create(catalog, object)
	if err != nil {
		t.Fatal(err)
	}
	path := apiservertest.Path(catalog.Kind(object.GVK()), object.Namespace) + "/" + object.Name
	t.Cleanup(func() {
		if _, err := server.Do(http.MethodDelete, path, nil); err != nil {
			t.Error(err)
		}
	})
	if status := object.Tree()["status"]; status != nil { // a create ignores it
		if _, err := server.Do(http.MethodPut, path+"/status?fieldValidation=Strict", value.With(stored, status, "status")); err != nil {
			t.Error(err)
		}
	}
}
