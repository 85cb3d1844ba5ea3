package cluster

import (
	"maps"
	"strconv"
	"time"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// This file holds what the API server itself does to an object on its way in.

// Place puts an object into the default namespace if it needs one, or takes away one that it cannot have.
func (c *Cluster) Place(o *kube.Object) *kube.Object {
	placed := o.Key
	switch kind := c.catalog.Kind(o.GVK()); {
	case kind.Namespaced && o.Namespace == "":
		placed.Namespace = c.opts.Namespace
		return o.Derive(placed, func(o *kube.Object) *kube.Object { return o.With(placed.Namespace, "metadata", "namespace") })
	case !kind.Namespaced && kind.Known && o.Namespace != "":
		placed.Namespace = ""
		return o.Derive(placed, func(o *kube.Object) *kube.Object { return o.WithTree(value.Without(o.Tree(), "metadata", "namespace")) })
	}
	return o
}

func (c *Cluster) withDefaults(o *kube.Object) *kube.Object { return c.withDefaultsAgain(o, nil) }

func (c *Cluster) withDefaultsAgain(edited, before *kube.Object) *kube.Object {
	if c.opts.NoDefaults {
		return edited
	}
	return c.catalog.DefaultEdit(edited, before)
}

// arriving returns an object as webhooks first see it. An updated manifest keeps what the
// API server's own admission added at creation; an object with a UID has had that already.
func (c *Cluster) arriving(o *kube.Object) *kube.Object {
	if o = c.Place(o); c.opts.NoDefaults {
		return o
	}
	catalog := c.catalog // a later CRD must not change what arrived
	return o.Derive(o.Key, func(o *kube.Object) *kube.Object {
		if o = catalog.Default(o); value.StringAt(o.Tree(), "metadata", "uid") != "" {
			return o
		}
		return kube.Admit(o)
	})
}

// serverFields are the parts of metadata that only the API server writes.
func serverFields() [4]string {
	return [4]string{"uid", "creationTimestamp", "generation", "resourceVersion"}
}

// inherit gives the new form of an object what the API server keeps from the old one.
func inherit(o, old *kube.Object) *kube.Object {
	return o.Derive(o.Key, func(o *kube.Object) *kube.Object {
		metadata := maps.Clone(value.MapAt(o.Tree(), "metadata"))
		for _, field := range serverFields() {
			if v, ok := value.Lookup(old.Tree(), "metadata", field); ok {
				metadata[field] = v
			}
		}
		return o.With(metadata, "metadata")
	})
}

// stamp fills in the server's fields, as the API server does between mutation and validation.
func (c *Cluster) stamp(o, old *kube.Object) *kube.Object {
	if c.opts.Conventions.NoServerFields {
		return o
	}
	metadata := value.Copy(value.MapAt(o.Tree(), "metadata"))
	for i, initial := range [4]any{o.UID(), c.timestamp, int64(1), "1"} {
		if field := serverFields()[i]; metadata[field] == nil && (field != "generation" || o.Tree()["spec"] != nil) {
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

func (c *Cluster) setClock(now time.Time) {
	c.now, c.timestamp = now, now.UTC().Format(time.RFC3339)
}

// Content returns an object's tree without the fields that only the API server writes.
func Content(o *kube.Object) map[string]any {
	metadata := maps.Clone(value.MapAt(o.Tree(), "metadata"))
	for _, field := range serverFields() {
		delete(metadata, field)
	}
	return value.With(o.Tree(), metadata, "metadata")
}
