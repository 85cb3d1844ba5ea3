package input

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kpol-dev/kpol/internal/cluster"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file reads in the policies' text what they may generate or patch, and for which triggers. Where it cannot tell, that is anything.

// writer is one output of a rule.
type writer struct {
	kind, namespace string // wildcards
	// local says that it writes only in the namespace that its trigger is in, or that it is.
	local    bool
	triggers []string // kinds, where "" is any
}

// triggersFor returns the triggers for which it may write something that fits a query.
func (w writer) triggersFor(q cluster.Query) (triggers []cluster.Query) {
	if q.Kind != "" && !value.Wildcard(w.kind, q.Kind) || q.Namespace != "" && !value.Wildcard(w.namespace, q.Namespace) {
		return nil
	}
	if !w.local {
		q.Namespace = ""
	}
	for _, q.Kind = range w.triggers {
		triggers = append(triggers, q)
	}
	return triggers
}

func (c *Cluster) writers() (all []writer) {
	known := cluster.New(c.Options).Catalog().Kinds()
	for _, doc := range c.Policies {
		spec := doc.Tree()["spec"]
		for _, rule := range value.ListAt(spec, "rules") {
			all = append(all, classicWriters(rule, known)...)
		}
		if strings.HasSuffix(doc.Kind, "GeneratingPolicy") || value.At[bool](spec, "evaluation", "mutateExisting", "enabled") {
			all = append(all, writer{kind: "*", namespace: "*", triggers: kindsOfResources(value.ListAt(spec, "matchConstraints", "resourceRules"), known)})
		}
	}
	return all
}

func classicWriters(rule any, known []kube.Kind) (all []writer) {
	outputs := slices.Concat(value.ListAt(rule, "mutate", "targets"), value.ListAt(rule, "generate", "foreach"))
	if generate := value.MapAt(rule, "generate"); generate != nil && len(outputs) == 0 {
		outputs = []any{generate}
	}
	for _, output := range outputs {
		w := writer{kind: "*", namespace: "*", triggers: matchedKinds(value.MapAt(rule, "match"))}
		kind, namespace := kindIn(value.StringAt(output, "kind")), value.StringAt(output, "namespace")
		if kind != "" {
			w.kind = kind
		}
		// The namespace of a kind that has none is ignored.
		if !slices.ContainsFunc(known, func(k kube.Kind) bool { return k.Kind == kind && !k.Namespaced }) {
			w.namespace, w.local = wildcardOf(namespace), namesOwnNamespace(namespace, w.triggers)
		}
		all = append(all, w)
	}
	return all
}

func namesOwnNamespace(text string, triggers []string) bool {
	switch strings.ReplaceAll(text, " ", "") {
	case "{{request.namespace}}", "{{request.object.metadata.namespace}}":
		return true
	case "{{request.object.metadata.name}}":
		return !slices.ContainsFunc(triggers, func(kind string) bool { return kind != "Namespace" })
	}
	return false
}

// matchedKinds returns those of each filter in a match.
func matchedKinds(match map[string]any) (kinds []string) {
	filters := slices.Concat(value.ListAt(match, "any"), value.ListAt(match, "all"))
	if len(filters) == 0 {
		filters = []any{match}
	}
	for _, filter := range filters {
		written := value.TextsAt(filter, "resources", "kinds")
		if len(written) == 0 {
			written = []string{""}
		}
		for _, kind := range written {
			kinds = append(kinds, kindIn(kind))
		}
	}
	return kinds
}

// kindIn returns the kind in a text such as apps/v1/Deployment or Pod/status, or "" if it does not show one.
func kindIn(text string) string {
	for step := range strings.SplitSeq(text, "/") {
		if step != "" && unicode.IsUpper(rune(step[0])) && !strings.ContainsAny(text, "*?{") {
			return step
		}
	}
	return ""
}

func kindsOfResources(rules []any, known []kube.Kind) (kinds []string) {
	for _, rule := range rules {
		for _, resource := range value.TextsAt(rule, "resources") {
			plural, _, _ := strings.Cut(resource, "/")
			named := slices.DeleteFunc(slices.Clone(known), func(k kube.Kind) bool { return k.Plural != plural })
			if len(named) == 0 || plural == "pods" { // to which autogen may add their controllers
				return []string{""}
			}
			for _, kind := range named {
				kinds = append(kinds, kind.Kind)
			}
		}
	}
	return kinds
}
