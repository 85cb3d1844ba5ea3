package apiserver

import (
	"slices"
	"strings"

	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Filters are the part of Kyverno's ConfigMap that hides requests from it. The zero value hides none.
type Filters struct {
	// BindScans makes background scans obey the filters too.
	BindScans bool

	given                              bool
	resources                          []resourceFilter
	users, groups, roles, clusterRoles []string
}

type resourceFilter struct {
	kind            match.Kind
	namespace, name string
}

// ParseFilters reads the data of Kyverno's ConfigMap.
func ParseFilters(data kube.Labels) Filters {
	list := func(key string) []string {
		return strings.FieldsFunc(data.Get(key), func(r rune) bool { return r == ',' || r == ' ' || r == '\n' })
	}
	parsed := Filters{
		given: true,
		users: list("excludeUsernames"), groups: list("excludeGroups"),
		roles: list("excludeRoles"), clusterRoles: list("excludeClusterRoles"),
	}
	for _, entry := range strings.Split(data.Get("resourceFilters"), "[")[1:] {
		entry, _, _ = strings.Cut(entry, "]")
		parts := append(strings.Split(strings.ReplaceAll(entry, " ", ""), ","), "", "")
		parsed.resources = append(parsed.resources, resourceFilter{match.ParseKind(parts[0]), parts[1], parts[2]})
	}
	return parsed
}

// ReadsRoles reports whether the roles of a user can hide a request.
func (c *Filters) ReadsRoles() bool { return len(c.roles)+len(c.clusterRoles) > 0 }

// Hides reports whether Kyverno never sees the request.
func (c *Filters) Hides(request *rule.Request) bool {
	if user := request.User; user != nil && (excluded(c.users, user.Name) || excluded(c.groups, user.Groups...) ||
		excluded(c.roles, user.Roles...) || excluded(c.clusterRoles, user.ClusterRoles...)) {
		return true
	}
	object := request.Subject()
	return slices.ContainsFunc(c.resources, func(f resourceFilter) bool {
		if !f.kind.Selects(request.Kind.GroupVersionKind, request.Subresource) {
			return false
		}
		return value.Wildcard(f.namespace, object.Namespace) && value.Wildcard(f.name, object.Name) ||
			object.IsNamespace() && f.kind.Kind == "*" && value.Wildcard(f.namespace, object.Name)
	})
}

// excluded matches names against patterns, of which those that start with ! take a name out again.
func excluded(patterns []string, names ...string) bool {
	found := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if slices.ContainsFunc(names, func(name string) bool { return value.Wildcard(pattern, name) }) {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}
