package apiserver

import (
	"maps"
	"strconv"

	"github.com/kpol-dev/kpol/internal/engine"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// addCreationDefaults adds what the default plugins add to a new object. An updated
// manifest keeps that; an object with a UID has had it already.
func addCreationDefaults(_ *kube.Catalog, o *kube.Object) *kube.Object {
	if value.StringAt(o.Tree(), "metadata", "uid") != "" {
		return o
	}
	return kube.Admit(o)
}

func mutateByPolicies(t *Turn) error {
	if t.Object != nil {
		t.Object = t.Server.PoliciesFor(&t.Request.Request).Mutate(t.Env(), t.Review, t.Server.withDefaults)
	}
	return nil
}

// withDefaults passes over what edited shares with before, which may be nil.
func (s *Server) withDefaults(edited, before *kube.Object) *kube.Object {
	if s.Admission.NoDefaults {
		return edited
	}
	return s.Store.Catalog().DefaultEdit(edited, before)
}

func setServerFields(t *Turn) error {
	if t.persists() && !t.JSON {
		t.Object = stamp(t.Object, t.Stored, t.Server.timestamp)
	}
	return nil
}

func validateByPolicies(t *Turn) error {
	t.Server.PoliciesFor(&t.Request.Request).Judge(rule.Validate, t.Env(), t.Review)
	engine.Attribute(t.Review)
	t.Review.Denial = engine.Denial(&t.Request.Request, t.Review.Results)
	return nil
}

// findTriggeredRules is the part of Kyverno's webhook that queues work for its background controller.
func findTriggeredRules(t *Turn) error {
	if t.Review.Denied() || t.dryRun {
		return nil
	}
	policies := t.Server.PoliciesFor(&t.Request.Request)
	if t.ByKyverno() {
		policies = policies.FollowingController()
	}
	t.Triggered = append(policies.Triggered(rule.Generate, t.Env(), t.Review), policies.Triggered(rule.MutateExisting, t.Env(), t.Review)...)
	return nil
}

// inherit gives the new form of an object what the API server keeps from the old one.
func inherit(o, old *kube.Object) *kube.Object {
	return o.Derive(o.Key, func(o *kube.Object) *kube.Object {
		metadata := maps.Clone(value.MapAt(o.Tree(), "metadata"))
		for _, field := range kube.ServerFields() {
			if v, ok := old.Lookup("metadata", field); ok {
				metadata[field] = v
			}
		}
		return o.With(metadata, "metadata")
	})
}

// stamp fills in the fields that only the API server writes. The old object may be nil.
func stamp(o, old *kube.Object, now any) *kube.Object {
	metadata := value.Copy(value.MapAt(o.Tree(), "metadata"))
	for i, initial := range [4]any{o.UID(), now, int64(1), "1"} {
		if field := kube.ServerFields()[i]; metadata[field] == nil && (field != "generation" || o.Tree()["spec"] != nil) {
			metadata[field] = initial
		}
	}
	if old != nil && !value.Equal(o.Tree(), old.Tree()) {
		version, _ := strconv.Atoi(value.StringAt(metadata, "resourceVersion"))
		metadata["resourceVersion"] = strconv.Itoa(version + 1)
		if !value.Equal(o.Tree()["spec"], old.Tree()["spec"]) {
			metadata["generation"] = value.At[int64](metadata, "generation") + 1
		}
	}
	return o.With(metadata, "metadata")
}
