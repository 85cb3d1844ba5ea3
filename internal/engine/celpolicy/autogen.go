package celpolicy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// variant is a policy for Pods, extended to the controllers that keep their template in one place.
type variant struct {
	name     string // in status.autogen.configs
	template value.Path
	targets  []controller
	matcher  matcher
}

type controller struct{ group, resource, kind string }

func allVariants() []variant {
	return []variant{
		{name: "defaults", template: value.Path{"spec", "template"}, targets: []controller{
			{"apps", "daemonsets", "DaemonSet"},
			{"apps", "deployments", "Deployment"},
			{"apps", "replicasets", "ReplicaSet"},
			{"apps", "statefulsets", "StatefulSet"},
			{"batch", "jobs", "Job"},
		}},
		{name: "cronjobs", template: value.Path{"spec", "jobTemplate", "spec", "template"}, targets: []controller{
			{"batch", "cronjobs", "CronJob"},
		}},
	}
}

// matchesOnlyPods reports whether autogen applies to a policy with this matcher.
func (m *matcher) matchesOnlyPods() bool {
	if len(m.rules) != 1 || len(m.exclusions) > 0 || !m.objects.Empty() {
		return false
	}
	r := m.rules[0]
	return len(r.Names) == 0 && slices.Equal(r.Groups, []string{""}) &&
		slices.Equal(r.Versions, []string{"v1"}) && slices.Equal(r.Resources, []string{"pods"})
}

// variants returns the extensions of a policy whose matcher is pods.
func (s autogenSpec) variants(pods matcher, problems *diag.List) []variant {
	if !pods.matchesOnlyPods() {
		return nil
	}
	var variants []variant
	var known []string
	for _, v := range allVariants() {
		v.targets = slices.DeleteFunc(v.targets, func(c controller) bool {
			known = append(known, c.resource)
			return s.PodControllers != nil && s.PodControllers.Controllers != nil && !slices.Contains(s.PodControllers.Controllers, c.resource)
		})
		if len(v.targets) > 0 {
			v.matcher = pods
			v.matcher.rules = rulesFor(v.targets, pods.rules[0].Operations)
			variants = append(variants, v)
		}
	}
	if s.PodControllers != nil {
		for i, name := range s.PodControllers.Controllers {
			if !slices.Contains(known, name) && name != "none" {
				problems.Warnf(s.PodControllers.At.Field("controllers").Index(i), diag.CodeValue,
					"autogen ignores the unknown controller %q%s", name, diag.Suggest(name, known))
			}
		}
	}
	return variants
}

// rulesFor returns one rule for each group of the controllers, which are sorted by group.
func rulesFor(controllers []controller, operations []string) []resourceRule {
	var rules []resourceRule
	for i, c := range controllers {
		if i == 0 || controllers[i-1].group != c.group {
			rules = append(rules, resourceRule{Groups: []string{c.group}, Versions: []string{"v1"}, Operations: operations})
		}
		last := &rules[len(rules)-1]
		last.Resources = append(last.Resources, c.resource)
	}
	return rules
}

func (v variant) matching(pods *rule.Meta) matching {
	meta := *pods
	meta.Autogen = true
	return matching{&meta, v.matcher}
}

// The text that autogen points at the pod template. Kyverno rewrites text, not syntax:
// it changes messages too, and misses object.?spec.
var (
	podFields = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(object|oldObject)\.(spec|metadata\.namespace|metadata)`)
	})
	mutablePodFields = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(object|oldObject)\.(spec|metadata\.labels|metadata\.annotations)`)
	})
)

// rewrite points each of fields in text at the template. The namespace stays the controller's.
func (v variant) rewrite(text string, fields *regexp.Regexp) string {
	return fields.ReplaceAllStringFunc(text, func(field string) string {
		root, rest, _ := strings.Cut(field, ".")
		if rest == "metadata.namespace" {
			return field
		}
		return root + "." + v.template.String() + "." + rest
	})
}

// rewriteAll returns the spec of a policy with all of its text rewritten.
func (v variant) rewriteAll(policy *rule.Policy) map[string]any {
	return value.MapAt(value.MapStrings(policy.Tree()["spec"], func(text string) string { return v.rewrite(text, podFields()) }))
}

// countPodFields returns the number of places that rewriteAll changes.
func countPodFields(policy *rule.Policy) int {
	text := value.JSON(policy.Tree()["spec"])
	count := 0
	for _, root := range []string{"object.", "oldObject."} {
		count += strings.Count(text, root+"spec") + strings.Count(text, root+"metadata") - strings.Count(text, root+"metadata.namespace")
	}
	return count
}

// autogenStatus returns status.autogen, given what each variant makes of the spec.
func autogenStatus(variants []variant, specOf func(variant) map[string]any) func() map[string]any {
	return func() map[string]any {
		status := map[string]any{}
		for _, v := range variants {
			var rules, targets []any
			for _, r := range v.matcher.rules {
				rules = append(rules, map[string]any{
					"apiGroups": value.List(r.Groups), "apiVersions": value.List(r.Versions),
					"operations": value.List(r.Operations), "resources": value.List(r.Resources),
				})
			}
			for _, c := range v.targets {
				targets = append(targets, map[string]any{"group": c.group, "version": "v1", "resource": c.resource, "kind": c.kind})
			}
			spec := value.With(specOf(v), rules, "matchConstraints", "resourceRules")
			status = value.With(status, map[string]any{"spec": spec, "targets": targets}, "configs", v.name)
		}
		return status
	}
}
