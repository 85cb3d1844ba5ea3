package policyreport

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/outcome"
	"github.com/kpol-dev/kpol/internal/value"
)

// Encoder receives a report piece by piece: a run may hold a million results,
// too many to build as trees first. Lists hold only maps, and nothing is empty.
type Encoder interface {
	Map(key string) // the key is "" for an item of a list
	List(key string)
	End() // closes the innermost map or list
	String(key, v string)
	Int(key string, v int64)
	Bool(key string, v bool)
}

// Encode gives the report's fields to an encoder that has a map open.
func (r *Report) Encode(e Encoder) {
	apiVersion, kind := "wgpolicyk8s.io/v1alpha2", "PolicyReport"
	if r.openReports {
		apiVersion, kind = "openreports.io/v1alpha1", "Report"
	}
	if r.namespace == "" {
		kind = "Cluster" + kind
	}
	e.String("apiVersion", apiVersion)
	e.String("kind", kind)
	r.encodeMetadata(e)
	r.encodeScope(e)

	var summary outcome.Summary
	entries := r.results()
	summary.Add(entries)
	e.Map("summary")
	for status := rule.Pass; status <= rule.Skip; status++ {
		e.Int(status.String(), int64(summary[status]))
	}
	e.End()

	e.List("results")
	var object *kube.Object
	var uid string // deriving one is slow, and results come by object
	for _, entry := range entries {
		e.Map("")
		r.encodeResult(e, entry)
		if r.object == nil {
			if object != entry.Review.Object {
				object, uid = entry.Review.Object, entry.Review.Object.UID()
			}
			e.List("resources")
			encodeReference(e, "", object, object.Namespace, uid)
			e.End()
		}
		e.End()
	}
	e.End()
}

func optional(e Encoder, key, v string) {
	if v != "" {
		e.String(key, v)
	}
}

func (r *Report) encodeMetadata(e Encoder) {
	e.Map("metadata")
	e.String("name", r.name)
	optional(e, "namespace", r.namespace)
	e.Map("labels")
	e.String("app.kubernetes.io/managed-by", "kyverno")
	if r.chart != "" {
		e.String(chartLabel, r.chart)
		e.String("policy-scope", "application")
	}
	e.End()
	if r.object != nil && r.object.Kind != "" { // a JSON payload owns nothing
		e.List("ownerReferences")
		encodeReference(e, "", r.object, "", r.name)
		e.End()
	}
	e.End()
}

func (r *Report) encodeScope(e Encoder) {
	switch {
	case r.object != nil:
		encodeReference(e, "scope", r.object, r.namespace, r.name)
	case r.chart != "":
		e.Map("scope")
		e.String("kind", "Helm")
		e.String("name", r.chart)
		optional(e, "namespace", r.namespace)
		e.End()
	}
}

func encodeReference(e Encoder, key string, o *kube.Object, namespace, uid string) {
	e.Map(key)
	optional(e, "apiVersion", o.APIVersion())
	optional(e, "kind", o.Kind)
	optional(e, "name", o.Name)
	optional(e, "namespace", namespace)
	e.String("uid", uid)
	e.End()
}

func (r *Report) encodeResult(e Encoder, entry outcome.Entry) {
	policy := entry.Rule.Policy
	e.String("policy", policy.Path())
	optional(e, "rule", entry.Rule.Name)
	e.String("result", entry.Status.String())
	optional(e, "message", entry.Redact(entry.Message))
	e.Bool("scored", policy.Scored)
	e.String("source", source(policy))
	optional(e, "category", policy.Category)
	switch severity := policy.Severity; severity {
	case "critical", "high", "medium", "low", "info":
		e.String("severity", severity)
	}
	e.Map("timestamp")
	e.Int("seconds", r.now.Unix())
	e.Int("nanos", 0)
	e.End()
	encodeProperties(e, entry)
}

func source(policy *rule.Policy) string {
	switch policy.Family {
	case rule.CEL:
		return "Kyverno" + strings.TrimPrefix(policy.Kind, "Namespaced")
	case rule.Kubernetes:
		return policy.Kind
	case rule.Server:
		return policy.Name
	}
	return "kyverno"
}

func encodeProperties(e Encoder, entry outcome.Entry) {
	at := entry.Locate()
	e.Map("properties")
	e.String("file", at.File)
	e.String("line", strconv.Itoa(at.Line))
	e.String("process", entry.Review.Process.String())
	if root := entry.Root(); root != "" {
		e.String("root", root)
	}
	rendering := entry.Review.Object.Rendered()
	optional(e, "derived", entry.Derived())
	optional(e, "cluster", entry.Review.Cluster)
	optional(e, "template", rendering.Template)
	optional(e, "unknownValues", strings.Join(rendering.Substitution.Unknown, ","))
	if unset := entry.Unset(); len(unset) > 0 && entry.IsFinding() {
		e.String("unsetVariables", strings.Join(unset, ","))
	}
	if own := entry.Details().Properties; len(own)+len(entry.Rule.Properties) > 0 {
		all := map[string]string{}
		maps.Copy(all, entry.Rule.Properties)
		maps.Copy(all, own)
		for _, key := range value.Keys(all) {
			isTaken := key == "derived" && entry.Derived() != "" || key == "cluster" && entry.Review.Cluster != "" || key == "template" && rendering.Template != ""
			if !isTaken && !slices.Contains([]string{"file", "line", "process", "root", "unsetVariables", "unknownValues"}, key) {
				e.String(key, entry.Redact(all[key]))
			}
		}
	}
	e.End()
}

// Objects returns the reports as objects.
func Objects(reports []*Report) []*kube.Object {
	var objects []*kube.Object
	for _, report := range reports {
		tree := map[string]any{}
		report.Encode(&treeEncoder{open: []openNode{{fields: tree}}})
		objects = append(objects, kube.New(tree, nil))
	}
	return objects
}

type treeEncoder struct{ open []openNode }

type openNode struct {
	key    string
	fields map[string]any // nil for a list
	items  []any
}

func (t *treeEncoder) Map(key string) {
	t.open = append(t.open, openNode{key: key, fields: map[string]any{}})
}
func (t *treeEncoder) List(key string)         { t.open = append(t.open, openNode{key: key}) }
func (t *treeEncoder) String(key, v string)    { t.put(key, v) }
func (t *treeEncoder) Int(key string, v int64) { t.put(key, v) }
func (t *treeEncoder) Bool(key string, v bool) { t.put(key, v) }

func (t *treeEncoder) End() {
	node := t.open[len(t.open)-1]
	t.open = t.open[:len(t.open)-1]
	if node.fields != nil {
		t.put(node.key, node.fields)
	} else {
		t.put(node.key, node.items)
	}
}

func (t *treeEncoder) put(key string, v any) {
	if parent := &t.open[len(t.open)-1]; parent.fields != nil {
		parent.fields[key] = v
	} else {
		parent.items = append(parent.items, v)
	}
}
