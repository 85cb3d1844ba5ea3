package cluster

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster/apiserver"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file holds what a running cluster adds by itself. Only a Live one has it:
// no repository describes it, and its names and contents differ in every cluster.

const (
	rootCertificate = "kube-root-ca.crt"
	tokenMountPath  = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// furnish gives a namespace its default ServiceAccount and its root certificate.
func (l *Live) furnish(namespace string) {
	for kind, name := range map[string]string{"ServiceAccount": "default", "ConfigMap": rootCertificate} {
		o := kube.New(map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": name, "namespace": namespace}}, nil)
		if kind == "ConfigMap" {
			o = o.With("", "data", "ca.crt")
		}
		if l.Get(o.Key) == nil {
			l.Seed([]*kube.Object{o})
		}
	}
}

// mountAccountToken is the step that mounts the service account's token in the client's new Pods.
func mountAccountToken(t *apiserver.Turn) error {
	if t.Operation == rule.Create && t.By == nil {
		t.Object = withAccountToken(t.Object)
	}
	return nil
}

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
