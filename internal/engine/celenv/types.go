package celenv

import (
	"strings"
	"sync"

	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/types"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/apiserver/pkg/cel/mutation"
)

const (
	variablesType = "kubernetes.variables"
	requestType   = "kubernetes.AdmissionRequest"
	namespaceType = "kubernetes.Namespace"
	exceptionType = "kyverno.exceptions"
)

// identifiers returns the top-level names of a dialect.
func (d Dialect) identifiers() []*decls.VariableDecl {
	var names []*decls.VariableDecl
	add := func(name string, t *types.Type) { names = append(names, decls.NewVariable(name, t)) }
	for _, name := range []string{"object", "oldObject", podName, oldPodName} {
		add(name, types.DynType)
	}
	add("request", types.NewObjectType(requestType))
	add("namespaceObject", types.NewObjectType(namespaceType))
	add("variables", types.NewObjectType(variablesType))
	if d&Kyverno == 0 {
		add("params", types.DynType)
		add("authorizer", library.AuthorizerType)
		add("authorizer.requestResource", library.ResourceCheckType)
		return names
	}
	add("exceptions", types.NewObjectType(exceptionType))
	for _, name := range []string{"resource", "http", "globalContext", "image", "time", runName} {
		add(name, receiverType(name))
	}
	if d&Verifying != 0 {
		for name, t := range verifierIdentifiers() {
			add(name, t)
		}
	}
	if d&Generating != 0 {
		add("generator", receiverType(d.generator()))
	}
	return names
}

func (d Dialect) generator() string {
	if d&Namespaced != 0 {
		return "namespacedGenerator"
	}
	return "generator"
}

type fields = map[string]*types.Type

// structs are the typed inputs. They exist only for the checker: at run time each is a map.
var structs = sync.OnceValue(func() map[string]fields {
	text, object := types.StringType, func(name string) *types.Type { return types.NewObjectType("kubernetes." + name) }
	texts, labels := types.NewListType(text), types.NewMapType(text, text)
	return map[string]fields{
		requestType: {
			"kind": object("GroupVersionKind"), "requestKind": object("GroupVersionKind"),
			"resource": object("GroupVersionResource"), "requestResource": object("GroupVersionResource"),
			"uid": text, "subResource": text, "requestSubResource": text, "name": text, "namespace": text, "operation": text,
			"userInfo": object("UserInfo"), "dryRun": types.BoolType,
			"options": types.DynType, "object": types.DynType, "oldObject": types.DynType,
		},
		"kubernetes.GroupVersionKind":     {"group": text, "version": text, "kind": text},
		"kubernetes.GroupVersionResource": {"group": text, "version": text, "resource": text},
		"kubernetes.UserInfo":             {"username": text, "uid": text, "groups": texts, "extra": types.NewMapType(text, texts)},
		namespaceType:                     {"metadata": object("NamespaceMetadata"), "spec": types.DynType, "status": types.DynType},
		"kubernetes.NamespaceMetadata": {
			"name": text, "generateName": text, "namespace": text, "uid": text, "UID": text, "resourceVersion": text,
			"labels": labels, "annotations": labels, "finalizers": texts, "generation": types.IntType,
			"creationTimestamp": types.DynType, "deletionTimestamp": types.DynType, "deletionGracePeriodSeconds": types.IntType,
		},
		exceptionType: {"allowedImages": texts, "allowedValues": texts},
	}
})

// provider tells the checker the fields of the typed inputs, a scope's variables among them.
type provider struct {
	types.Provider
	scope *Scope
}

func (p provider) FindStructType(name string) (*types.Type, bool) {
	if name == variablesType || structs()[name] != nil {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	root, _, _ := strings.Cut(name, ".")
	if p.scope.dialect&Mutating == 0 && (root == mutation.ObjectTypeName || root == mutation.JSONPatchTypeName) {
		return nil, false
	}
	return p.Provider.FindStructType(name)
}

func (p provider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if name == variablesType {
		i := p.scope.find(field)
		if i < 0 {
			return nil, false
		}
		return &types.FieldType{Type: p.scope.variables[i].expr.result}, true
	}
	if known := structs()[name]; known != nil {
		return &types.FieldType{Type: known[field]}, known[field] != nil
	}
	found, ok := p.Provider.FindStructFieldType(name, field)
	return found, ok && found.Type != nil // JSONPatch claims to have any field
}
