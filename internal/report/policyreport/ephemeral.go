package policyreport

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

// Ephemeral returns the reports in which admission hands its results to the reports controller.
func Ephemeral(record outcome.Record, catalog *kube.Catalog) []*kube.Object {
	record.Reviews = slices.DeleteFunc(slices.Clone(record.Reviews), func(r *rule.Review) bool { return r.Process != rule.AdmissionReview })
	var reports []*kube.Object
	for _, report := range Objects(Group(record.Live(), record.Now, Options{})) {
		scope := value.MapAt(report.Tree(), "scope")
		gvk := kube.ParseAPIVersion(value.StringAt(scope, "apiVersion")).WithKind(value.StringAt(scope, "kind"))
		kind := "EphemeralReport"
		if report.Namespace == "" {
			kind = "ClusterEphemeralReport"
		}
		const audit = "audit.kyverno.io/"
		reports = append(reports, kube.New(map[string]any{
			"apiVersion": "reports.kyverno.io/v1", "kind": kind,
			"metadata": value.Merge(value.MapAt(report.Tree(), "metadata"), map[string]any{
				"annotations": map[string]any{audit + "resource.name": scope["name"], audit + "resource.namespace": report.Namespace},
				"labels": map[string]any{
					audit + "source": "admission", audit + "resource.uid": scope["uid"], audit + "resource.name": catalog.Kind(gvk).Plural,
					audit + "resource.group": gvk.Group, audit + "resource.version": gvk.Version, audit + "resource.kind": gvk.Kind,
				},
			}),
			"spec": map[string]any{
				"owner":   map[string]any{"apiVersion": "", "kind": "", "name": "", "uid": ""},
				"results": report.Tree()["results"], "summary": report.Tree()["summary"],
			},
		}, nil))
	}
	return reports
}
