package apiserver

import (
	"slices"

	"github.com/kpol-dev/kpol/internal/cluster/rbac"
	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/kube/registry"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file holds the steps that call the policies.

// boundUser is a user with its roles.
type boundUser struct{ said, bound *rule.User }

// bindRoles gives the user the roles that Kyverno would find.
func bindRoles(t *Turn) error {
	said := t.User
	if said == nil {
		return nil
	}
	roles := t.Server.bindings.RolesOf(t.view, t.Subject(), rbac.Roles{Roles: said.Roles, ClusterRoles: said.ClusterRoles}, said.Info())
	last := t.Server.lastUser.Load()
	if last == nil || last.said != said || !slices.Equal(last.bound.Roles, roles.Roles) || !slices.Equal(last.bound.ClusterRoles, roles.ClusterRoles) {
		last = &boundUser{said, new(*said)}
		last.bound.Roles, last.bound.ClusterRoles = roles.Roles, roles.ClusterRoles
		t.Server.lastUser.Store(last)
	}
	t.User = last.bound
	return nil
}

// policies returns those that see the request. Kyverno as it is installed ignores ReplicaSets, and exceptions
// are written for that; so unless its configuration is at hand, a derived one meets only the rules that name the kind.
func (t *Turn) policies() *engine.Set {
	policies := t.Server.PoliciesFor(&t.Request.Request)
	if t.By != nil && t.dryRun && t.Kind.Kind == "ReplicaSet" && !t.Server.Admission.Filters.given {
		return policies.WithoutAutogen()
	}
	return policies
}

func mutateByPolicies(t *Turn) error {
	policies := t.policies()
	if t.Object == nil || !policies.MayMutate(&rule.Env{Request: t.Request.Request, Trace: t.Review.Trace}) {
		return nil
	}
	t.Review.Submitted = t.Current()
	t.Reshaped = true // for what is objected to between the mutations
	t.Object = policies.Mutate(t.Env(), t.Review, mutationHost{t})
	t.Reshaped = t.Object != t.Review.Submitted && !value.Equal(shapeOf(t.Object), shapeOf(t.Review.Submitted))
	return nil
}

// shapeOf returns a Pod or its controller without its own labels and annotations, and those of its templates. Other kinds stay whole.
func shapeOf(o *kube.Object) map[string]any {
	tree := o.Tree()
	path, _ := kube.PodSpecPath(o.Kind)
	for i, step := range path {
		if step == "spec" {
			at := path[:i].Field("metadata")
			tree = value.With(tree, value.Merge(value.MapAt(tree, at...), map[string]any{"labels": nil, "annotations": nil}), at...)
		}
	}
	return tree
}

// mutationHost is what the server does between the calls that mutate.
type mutationHost struct{ *Turn }

func (t mutationHost) Settle(edited, before *kube.Object, by *rule.Policy) *kube.Object {
	if t.Server.Admission.NoDefaults {
		return edited
	}
	catalog := t.Server.Store.Catalog()
	resource := registry.For(catalog, edited.GVK())
	if t.form == nil || resource == nil || edited.GVK() != before.GVK() {
		t.form = nil
		return registry.Default(catalog, edited)
	}
	form := resource.DecodeEdited(edited)
	malformed, unknown := form.Malformed(), form.Unknown(catalog)
	own := by.Family == rule.Kubernetes
	if own && by.FailOpen && (unknown != nil || malformed != nil && t.form.Malformed() == nil) {
		return before
	}
	t.form, t.ahead = form, true
	if t.object(checkDecoding, malformed); own {
		t.object(checkDecoding, unknown)
	} else {
		t.dropped(unknown)
	}
	return t.Current()
}

func (t mutationHost) Reinvoke(o *kube.Object) *kube.Object {
	t.Object = o
	if _ = runMutatingPlugins(t.Turn); value.Equal(t.Current().Tree(), o.Tree()) { // it only objects
		t.Object = o
	}
	return t.Object
}

func validateByPolicies(t *Turn) error {
	t.policies().Judge(rule.Validate, t.Env(), t.Review)
	t.Review.Denial = engine.Denial(&t.Request.Request, t.Review.Results)
	return nil
}

// findTriggeredRules is the part of Kyverno's webhook that queues work for its background controller.
func findTriggeredRules(t *Turn) error {
	if t.Review.Denied() || t.dryRun {
		return nil
	}
	policies := t.policies()
	if t.ByKyverno() {
		policies = policies.FollowingController()
	}
	t.Triggered = append(policies.Triggered(rule.Generate, t.Env(), t.Review), policies.Triggered(rule.MutateExisting, t.Env(), t.Review)...)
	return nil
}
