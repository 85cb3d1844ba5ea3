package chainsaw

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/report/events"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
)

// read lists a kind as a client would, the reports and events that Kyverno writes included.
func (r *replay) read(kind schema.GroupKind, namespace string) []*kube.Object {
	objects := slices.Clone(r.cluster.List(kind, namespace))
	for _, o := range r.writtenByKyverno(kind) {
		if o.Kind == kind.Kind && (namespace == "" || o.Namespace == namespace) {
			objects = append(objects, o.With(int64(1), "metadata", "generation"))
		}
	}
	return objects
}

func (r *replay) writtenByKyverno(kind schema.GroupKind) []*kube.Object {
	switch {
	case kind.Group == "wgpolicyk8s.io" || kind.Group == "openreports.io":
		record, opts := r.cluster.Scanned(), policyreport.Options{OpenReports: kind.Group == "openreports.io"}
		return policyreport.Objects(policyreport.Group(record.Live(), record.Now, opts))
	case kind.Group == "reports.kyverno.io":
		return policyreport.Ephemeral(*r.cluster.Scanned(), r.cluster.Catalog())
	case kind == schema.GroupKind{Kind: "Event"}:
		return events.Of(r.cluster.Scanned())
	}
	return nil
}
