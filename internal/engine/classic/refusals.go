package classic

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
	"github.com/kpol-dev/kpol/internal/engine/classic/syntax"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
)

// This file holds what a cluster refuses in a policy that has the right shape.

func (b *builder) checkPolicy() {
	spec := b.spec
	if len(b.policy.Name) > maxNameLength {
		b.refuse(b.policy.Pos().Field("metadata", "name"), "a policy's name has at most %d characters", maxNameLength)
	}
	if !b.policy.Admission && !b.background() {
		b.refuse(spec.At.Field("admission"), "admission and background cannot both be false")
	}
	if spec.GenerateExistingOnPolicyUpdate != nil {
		b.refuse(spec.At.Field("generateExistingOnPolicyUpdate"), "generateExistingOnPolicyUpdate is gone; use generateExisting")
	}
	b.checkTimeout(spec.WebhookTimeoutSeconds, spec.At.Field("webhookTimeoutSeconds"))
	b.checkTimeout(spec.Webhook.TimeoutSeconds, spec.Webhook.At.Field("timeoutSeconds"))
	seen := map[string]bool{}
	for _, r := range spec.Rules {
		if seen[r.Name] {
			b.refuse(r.At.Field("name"), "two rules are named %q", r.Name)
		}
		seen[r.Name] = true
	}
}

func (b *builder) checkTimeout(seconds *int, at diag.Pos) {
	if seconds != nil && (*seconds < 1 || *seconds > 30) {
		b.refuse(at, "the timeout must be between 1 and 30 seconds")
	}
}

func (b *builder) checkRule(spec *syntax.Rule) {
	if len(spec.Name) > maxNameLength {
		b.refuse(spec.At.Field("name"), "a rule's name has at most %d characters", maxNameLength)
	}
	if count(spec.Validate != nil, spec.Mutate != nil, spec.Generate != nil, len(spec.VerifyImages) > 0) != 1 {
		b.refuse(spec.At, "rule %q needs exactly one of validate, mutate, generate and verifyImages", spec.Name)
		return
	}
	if !b.policy.Admission && spec.Validate == nil {
		b.refuse(spec.At, "with admission: false a policy can have only validate rules")
	}
	if spec.Phase() == rule.Mutate && ptr.Deref(spec.Mutate.OnExisting, b.spec.MutateExistingOnPolicyUpdate) {
		b.refuse(spec.Mutate.At, "mutateExistingOnPolicyUpdate needs targets")
	}
	if len(spec.Match.Kinds()) == 0 {
		b.refuse(spec.At.Field("match"), "the match of rule %q lists no kinds", spec.Name)
	}
	b.checkNamespaced(&spec.Match, &spec.Exclude)
	for _, block := range []*match.Spec{&spec.Match, &spec.Exclude} {
		if b.background() && spec.Phase() != rule.MutateExisting {
			refuseUsers(block, "a policy with background: true", b.problems)
		}
	}
	for _, filter := range spec.Match.Filters() {
		b.checkKinds(spec, filter)
	}
	b.checkVariables(spec)
}

func refuseUsers(block *match.Spec, owner string, problems *diag.List) {
	for _, filter := range block.Filters() {
		if filter.NamesUsers() {
			problems.Errorf(filter.At, diag.CodePolicy, "%s cannot filter by subjects or roles, since no user is behind a background run", owner)
		}
	}
}

// checkNamespaced keeps a namespaced policy within its namespace.
func (b *builder) checkNamespaced(include, exclude *match.Spec) {
	if b.policy.Namespace == "" {
		return
	}
	for _, filter := range include.Filters() {
		if len(filter.Resources.Namespaces) > 0 {
			b.refuse(filter.At.Field("resources", "namespaces"), "a namespaced %s cannot filter by namespaces", b.policy.Kind)
		}
	}
	for _, filter := range slices.Concat(include.Filters(), exclude.Filters()) {
		for i, text := range filter.Resources.Kinds {
			if kind, known := findKind(b.opts.Catalog, match.ParseKind(text)); known && !kind.Namespaced {
				b.refuse(filter.At.Field("resources", "kinds").Index(i), "a namespaced %s cannot match the cluster-scoped kind %s", b.policy.Kind, text)
			}
		}
	}
}

// findKind returns a known kind that a pattern without wildcards names, a namespaced one if there is.
func findKind(catalog *kube.Catalog, want match.Kind) (found kube.Kind, known bool) {
	for _, kind := range catalog.Kinds() {
		if kind.Kind == want.Kind && want.Names(kind.GroupVersionKind) && (!known || kind.Namespaced && !found.Namespaced) {
			found, known = kind, true
		}
	}
	return found, known
}

func (b *builder) checkKinds(spec *syntax.Rule, filter match.FilterSpec) {
	kinds, at := filter.Resources.Kinds, filter.At.Field("resources", "kinds")
	for i, text := range kinds {
		kind := match.ParseKind(text)
		if (kind.Subresource != "" || kind.Kind == "Scale") && b.background() && spec.Validate != nil && !b.opts.Conventions.ScansSubresources {
			b.refuse(at.Index(i), "a background scan cannot cover the subresource %s; set background: false", text)
		}
	}
	if !slices.Contains(kinds, "*") {
		return
	}
	switch v := spec.Validate; {
	case b.background():
		b.refuse(at, `the kind "*" needs background: false`)
	case len(kinds) > 1:
		b.refuse(at, `the kind "*" cannot stand beside other kinds`)
	case spec.Generate != nil || len(spec.VerifyImages) > 0 || v != nil && len(v.ForEach) > 0:
		b.refuse(at, `a rule for the kind "*" cannot use generate, verifyImages or foreach`)
	case v != nil && slices.ContainsFunc(v.Patterns(), reachesPastMetadata):
		b.refuse(v.At, `a rule for the kind "*" can only look at metadata`)
	case spec.Mutate != nil && spec.Mutate.Merge != nil && reachesPastMetadata(*spec.Mutate.Merge):
		b.refuse(spec.Mutate.At, `a rule for the kind "*" can only patch metadata`)
	}
}

func reachesPastMetadata(spec pattern.Spec) bool {
	return slices.ContainsFunc(spec.Fields, func(field pattern.Spec) bool { return field.Name != "metadata" })
}

// count returns how many of the flags are set.
func count(flags ...bool) int {
	n := 0
	for _, flag := range flags {
		if flag {
			n++
		}
	}
	return n
}

func (b *builder) checkOverrides(specs []syntax.Override) {
	actions := map[string]string{}
	for _, spec := range specs {
		if b.policy.Namespace != "" {
			b.refuse(spec.At, "only a ClusterPolicy can override the failure action by namespace")
		}
		for i, namespace := range spec.Namespaces {
			if earlier, seen := actions[namespace]; seen && !strings.EqualFold(earlier, spec.Action) {
				b.refuse(spec.At.Field("namespaces").Index(i), "namespace %s is overridden to both Audit and Enforce", namespace)
			}
			actions[namespace] = spec.Action
		}
	}
}

func (b *builder) checkOutput(spec *syntax.Output) {
	at := spec.At
	if outputForms(spec) > 1 {
		b.refuse(at, "%s can have only one of data, clone and cloneList", at.Path)
	}
	if pattern.HoldsAnchor(spec.Data, func(pattern.Anchor) bool { return true }) {
		b.refuse(at.Field("data"), "generated data cannot hold anchors")
	}
	own := b.policy.Namespace
	if own != "" && spec.Namespace != own {
		b.refuse(at.Field("namespace"), "a Policy in namespace %s must generate into that namespace", own)
	}
	if len(spec.CloneList.Kinds) > 0 {
		b.checkCloneList(spec)
		return
	}
	if spec.Name == "" || spec.Kind == "" {
		b.refuse(at, "%s needs a kind and a name", at.Path)
	}
	if own != "" && spec.Clone.Name != "" && spec.Clone.Namespace != own {
		b.refuse(at.Field("clone"), "a Policy in namespace %s must clone from that namespace", own)
	}
	kind, known := findKind(b.opts.Catalog, query{Reference: spec.Reference}.kindPattern())
	switch {
	case !known || b.opts.Conventions.UncheckedGenerateScope:
	case kind.Namespaced && spec.Namespace == "":
		b.refuse(at, "a generated %s needs a namespace", spec.Kind)
	case !kind.Namespaced && spec.Namespace != "":
		b.refuse(at.Field("namespace"), "%s is cluster-scoped, so it cannot be generated into a namespace", spec.Kind)
	}
}

func (b *builder) checkCloneList(spec *syntax.Output) {
	at := spec.At
	if spec.Name != "" || spec.Kind != "" {
		b.refuse(at, "with cloneList, the kind and the name come from each source")
	}
	list := spec.CloneList
	if own := b.policy.Namespace; own != "" && list.Namespace != own {
		b.refuse(at.Field("cloneList"), "a Policy in namespace %s must clone from that namespace", own)
	}
	for i, text := range list.Kinds {
		kind, known := findKind(b.opts.Catalog, match.ParseKind(text))
		switch place := at.Field("cloneList", "kinds").Index(i); {
		case known && kind.Namespaced && list.Namespace == "":
			b.refuse(place, "%s is namespaced, so cloneList needs a namespace", text)
		case known && !kind.Namespaced && list.Namespace != "":
			b.refuse(place, "%s is cluster-scoped, so cloneList cannot have a namespace", text)
		}
	}
}
