package input

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file reads in the policies' text what they may ask the cluster for. Where it cannot tell, that is anything.

// lookup holds wildcards. The first is for a kind or a plural in lower case.
type lookup struct {
	resource, namespace, name string
	// ofSender marks the one for the roles of whoever sends a request.
	ofSender bool
}

type lookups []lookup

func (c *Cluster) lookups() (all lookups) {
	for _, doc := range c.Policies {
		all.collect("", doc.Tree()["spec"])
	}
	if c.Options.Admission.Filters.ReadsRoles() {
		all.addSenderRoles()
	}
	return all
}

// cover reports whether an object, in its namespace, may be looked up.
func (l lookups) cover(o *kube.Object, catalog *kube.Catalog) bool {
	kind := catalog.Kind(o.GVK())
	return slices.ContainsFunc(l, func(sought lookup) bool {
		return sought.isFor(kind.Kind, kind.Plural) && value.Wildcard(sought.name, o.Name) && (o.Namespace == "" || value.Wildcard(sought.namespace, o.Namespace))
	})
}

// afterManifests returns those that can find an object which is generated. By then only controllers send requests.
func (l lookups) afterManifests(generated *kube.Object) lookups {
	if subjects := value.JSON(generated.Tree()["subjects"]); strings.Contains(subjects, "system:") || strings.Contains(subjects, "ServiceAccount") {
		return l
	}
	return slices.DeleteFunc(slices.Clone(l), func(sought lookup) bool { return sought.ofSender })
}

func (l lookup) isFor(kind, plural string) bool {
	return value.Wildcard(l.resource, plural) || value.Wildcard(l.resource, strings.ToLower(kind))
}

var (
	variable = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)\{\{.*?\}\}+`) })
	// celLookup captures the resource of a call, if that is spelt out.
	celLookup = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\bresource\s*\.\s*(?i:get|list|post)\s*\((?:[^,()]*,\s*['"]([\w/]+)['"]\s*,)?`)
	})
	authorizes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bauthorizer\b|subjectaccessreviews`) })
)

// wildcardOf returns a wildcard for all that a text with variables may stand for. An empty one stands for anything.
func wildcardOf(text string) string { return cmp.Or(variable().ReplaceAllString(text, "*"), "*") }

func (l *lookups) add(resource string) { l.addNamed(resource, nil) }

// addNamed takes the name and the namespace from a reference.
func (l *lookups) addNamed(resource string, reference any) {
	*l = append(*l, lookup{
		resource: strings.ToLower(wildcardOf(resource)), namespace: wildcardOf(value.StringAt(reference, "namespace")), name: wildcardOf(value.StringAt(reference, "name")),
	})
}

func (l *lookups) addSenderRoles() {
	*l = append(*l, lookup{resource: "*rolebinding", namespace: "*", name: "*", ofSender: true})
}

// collect adds the lookups in a part of a policy, which has the given key or is an item below it.
func (l *lookups) collect(key string, node any) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			l.collect(key, item)
		}
	case map[string]any:
		l.collectFields(key, node)
		for key, child := range node {
			l.collect(key, child)
		}
	case string:
		l.collectText(key, node)
	}
}

func (l *lookups) collectFields(key string, fields map[string]any) {
	text := func(path ...string) string { return value.StringAt(fields, path...) }
	switch key {
	case "context":
		if fields["configMap"] != nil {
			l.addNamed("configmaps", fields["configMap"])
		}
	case "kubernetesResource":
		l.add(text("resource"))
	case "paramKind", "targets":
		kind, _, _ := strings.Cut(text("kind"), "/")
		l.add(kind)
	case "cloneList", "targetMatchConstraints":
		l.add("")
	case "secret", "secretRef":
		l.addNamed("secrets", fields)
	}
	if fields["clone"] != nil {
		l.addNamed(text("kind"), fields["clone"])
	}
}

func (l *lookups) collectText(key, text string) {
	if key == "urlPath" {
		l.add(resourceOfPath(text))
	}
	if strings.Contains(text, "k8s://") { // a key in a Secret
		l.add("secrets")
	}
	if key == "roles" || key == "clusterRoles" || strings.Contains(text, "request.roles") || strings.Contains(text, "request.clusterRoles") {
		l.addSenderRoles()
	}
	if authorizes().MatchString(text) {
		l.add("*role")
		l.add("*rolebinding")
	}
	for _, call := range celLookup().FindAllStringSubmatch(text, -1) {
		resource, _, _ := strings.Cut(call[1], "/")
		l.add(resource)
	}
}

// resourceOfPath returns the plural in a path of the API, or "" if it does not show one.
func resourceOfPath(path string) string {
	path, _, _ = strings.Cut(variable().ReplaceAllString(path, "*"), "?")
	steps := strings.Split(strings.Trim(path, "/"), "/")
	start := map[string]int{"api": 2, "apis": 3}[steps[0]]
	if start == 0 || start >= len(steps) || strings.Contains(strings.Join(steps[:start], ""), "*") { // a variable may hold several steps
		return ""
	}
	if steps = steps[start:]; steps[0] == "namespaces" && len(steps) > 2 {
		return steps[2]
	}
	return steps[0]
}
