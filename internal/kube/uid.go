package kube

import (
	"strings"

	"github.com/google/uuid"
)

// UID returns metadata.uid. An object without one gets a UID derived from its
// key, so that it is the same in every run.
func (o *Object) UID() string {
	if uid := o.writtenUID(); uid != "" {
		return uid
	}
	return DeriveUID(o.Group, o.Kind, o.Namespace, o.Name)
}

// DeriveUID returns a UUID that depends only on parts.
func DeriveUID(parts ...string) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(strings.Join(parts, "\x00"))).String()
}

// Reference returns an ObjectReference to the object.
func (o *Object) Reference() map[string]any {
	reference := map[string]any{"apiVersion": o.APIVersion(), "kind": o.Kind, "name": o.Name, "uid": o.UID()}
	if o.Namespace != "" {
		reference["namespace"] = o.Namespace
	}
	return reference
}
