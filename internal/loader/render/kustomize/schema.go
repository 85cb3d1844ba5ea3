package kustomize

import (
	"sync"

	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// schema guards kyaml's OpenAPI schema. That is a global which a build cannot
// be given a copy of, and which kyaml reads without a lock while it loads it.
var schema struct {
	sync.RWMutex
	loaded bool // the built-in one
}

// holdSchema gives a build the schema that it needs until it calls release.
// Only one with an openapi field has to run alone.
func holdSchema(root *Kustomization) (release func()) {
	if root.some(func(k *Kustomization) bool { return len(k.spec.OpenAPI) > 0 }) {
		schema.Lock()
		openapi.ResetOpenAPI()
		return func() {
			openapi.ResetOpenAPI()
			schema.loaded = false
			schema.Unlock()
		}
	}
	needed := root.some(mayMerge) // loading takes longer than most builds
	for schema.RLock(); needed && !schema.loaded; schema.RLock() {
		schema.RUnlock()
		loadSchema()
	}
	return schema.RUnlock
}

func loadSchema() {
	schema.Lock()
	defer schema.Unlock()
	openapi.Schema()
	schema.loaded = true
}

// mayMerge is false for a kustomization that has no strategic merge patch, which alone makes kyaml load its schema.
func mayMerge(k *Kustomization) bool {
	return len(k.spec.Patches)+len(mergePatches(&k.spec))+len(k.spec.Transformers)+len(k.spec.Validators) > 0
}
