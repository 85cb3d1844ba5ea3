package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/report/policyreport"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file holds what a running cluster adds by itself. Only a Server has it:
// no repository describes it, and its names and contents differ in every cluster.

const (
	rootCertificate = "kube-root-ca.crt"
	tokenMountPath  = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// furnish gives a namespace its default ServiceAccount and its root certificate.
func (s *Server) furnish(namespace string) {
	for kind, name := range map[string]string{"ServiceAccount": "default", "ConfigMap": rootCertificate} {
		o := kube.New(map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name, "namespace": namespace}}, nil)
		if kind == "ConfigMap" {
			o = o.With("", "data", "ca.crt")
		}
		if s.Get(o.Key) == nil {
			s.Seed([]*kube.Object{o})
		}
	}
}

// withAccountToken mounts the service account's token in a new Pod, as the API server does before webhooks run.
func withAccountToken(o *kube.Object) *kube.Object {
	if o.Group != "" || o.Kind != "Pod" || value.MapAt(o.Tree(), "spec")["automountServiceAccountToken"] == false {
		return o
	}
	name, mounted := "kube-api-access-"+o.UID()[:5], false
	for _, group := range []string{"initContainers", "containers"} {
		for i, container := range value.ListAt(o.Tree(), "spec", group) {
			mounts := value.ListAt(container, "volumeMounts")
			if slices.ContainsFunc(mounts, func(m any) bool { return value.StringAt(m, "mountPath") == tokenMountPath }) {
				continue
			}
			mount := map[string]any{"name": name, "mountPath": tokenMountPath, "readOnly": true}
			o, mounted = o.With(append(slices.Clip(mounts), mount), value.Path{"spec", group}.Index(i).Field("volumeMounts")...), true
		}
	}
	if !mounted {
		return o
	}
	item := func(key, field string, source any) []any { return []any{map[string]any{"path": key, field: source}} }
	volume := map[string]any{"name": name, "projected": map[string]any{"defaultMode": int64(0o644), "sources": []any{
		map[string]any{"serviceAccountToken": map[string]any{"expirationSeconds": int64(3607), "path": "token"}},
		map[string]any{"configMap": map[string]any{"name": rootCertificate, "items": item("ca.crt", "key", "ca.crt")}},
		map[string]any{"downwardAPI": map[string]any{
			"items": item("namespace", "fieldRef", map[string]any{"apiVersion": "v1", "fieldPath": "metadata.namespace"}),
		}},
	}}}
	return o.With(append(slices.Clip(value.ListAt(o.Tree(), "spec", "volumes")), volume), "spec", "volumes")
}

// ephemeralReports returns the reports in which admission hands its results to the reports controller.
func ephemeralReports(outcome *rule.Outcome, catalog *kube.Catalog) []*kube.Object {
	outcome.Reviews = slices.DeleteFunc(slices.Clone(outcome.Reviews), func(r *rule.Review) bool { return r.Process != rule.AdmissionReview })
	var reports []*kube.Object
	for _, report := range policyreport.Objects(outcome, policyreport.Options{Live: true, Workers: 1}) {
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
