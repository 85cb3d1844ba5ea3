package loader

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// checkKind reports a kind that no cluster serves. No policy would match it, which would look like a pass.
func (r *Result) checkKind(o *kube.Object) {
	if kube.Retired(o.GVK()) {
		r.Diagnostics.Warnf(o.Pos().Field("apiVersion"), CodeObject,
			"current clusters do not serve %s as %s, and rules for the served version, autogen included, do not match it", o.Kind, o.APIVersion())
		return
	}
	var builtin *kube.Catalog
	if builtin.Kind(o.GVK()).Known {
		return
	}
	suggestion := diag.Suggest(o.Kind, builtin.KindsOfGroup(o.Group))
	if suggestion != "" || len(validation.IsDNS1035Label(strings.ToLower(o.Kind))) > 0 {
		r.Diagnostics.Errorf(o.Pos().Field("kind"), CodeObject, "%s has no kind %q%s", o.APIVersion(), o.Kind, suggestion)
	}
}

// checkMetadata reports what an API server would refuse in any kind. The object is judged all the same.
func (r *Result) checkMetadata(o *kube.Object) {
	metadata := value.MapAt(o.Tree(), "metadata")
	wantString := func(report func(diag.Pos, diag.Code, string, ...any), v any, path ...string) {
		if _, ok := v.(string); !ok && v != nil {
			at := o.Pos().Field("metadata").Field(path...)
			report(at, CodeObject, "%s must be a string, not a %s; quote it, or kubectl refuses it", at.Path, value.TypeName(v))
		}
	}
	wantString(r.Diagnostics.Errorf, metadata["name"], "name")
	wantString(r.Diagnostics.Errorf, metadata["namespace"], "namespace")
	for _, field := range []string{"labels", "annotations"} {
		entries, ok := metadata[field].(map[string]any)
		if !ok && metadata[field] != nil {
			r.Diagnostics.Errorf(o.Pos().Field("metadata", field), CodeObject,
				"metadata.%s must be a map, not a %s", field, value.TypeName(metadata[field]))
		}
		for _, key := range value.Keys(entries) {
			wantString(r.Diagnostics.Warnf, entries[key], field, key) // the object is still clear enough to judge
		}
	}
	if name := metadata["name"]; o.Name == "" && (name == nil || name == "") && needsName(o) {
		r.Diagnostics.Errorf(o.Pos().Field("metadata"), CodeObject, "%s has no metadata.name", o.Kind)
	}
}

// needsName is false for what is sent to a cluster but never stored.
func needsName(o *kube.Object) bool {
	_, _, payload := kube.SubresourceOf(o.GVK())
	return !payload && !strings.HasSuffix(o.Kind, "Review")
}
