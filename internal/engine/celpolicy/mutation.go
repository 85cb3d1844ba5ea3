package celpolicy

import (
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/celenv"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

type mutationSpec struct {
	At                 diag.Pos
	PatchType          string     `json:"patchType" required:"true" enum:"ApplyConfiguration,JSONPatch"`
	ApplyConfiguration *patchSpec `json:"applyConfiguration"`
	JSONPatch          *patchSpec `json:"jsonPatch"`
}

type patchSpec struct {
	At         diag.Pos
	Expression string `json:"expression"`
}

// mutation is one JSON patch or apply configuration.
type mutation struct {
	expr   *celenv.Expr
	isJSON bool
	// template is where an apply configuration for a Pod goes in a controller.
	template value.Path
	// replaceAtomic lets an apply configuration set what cannot be merged.
	replaceAtomic bool
}

func (b *builder) mutations(specs []mutationSpec) []mutation {
	list := make([]mutation, len(specs))
	for i, spec := range specs {
		patch, field, want := spec.ApplyConfiguration, "applyConfiguration", celenv.Object
		if list[i].isJSON = spec.PatchType == "JSONPatch"; list[i].isJSON {
			patch, field, want = spec.JSONPatch, "jsonPatch", celenv.Patches
		}
		if patch == nil {
			b.problems.Errorf(spec.At, diag.CodePolicy, "patchType %s needs the field %q", spec.PatchType, field)
			continue
		}
		list[i].expr = b.expr(patch.Expression, want, patch.At.Field("expression"))
	}
	return list
}

// apply returns run.Object with the mutation made, or run.Object itself if it changes nothing.
func (m *mutation) apply(run *celenv.Run) (*kube.Object, error) {
	patch, err := run.Tree(m.expr)
	if err != nil {
		return nil, err
	}
	object := run.Object
	var tree map[string]any
	if m.isJSON {
		tree, err = applyJSONPatch(object.Tree(), patch)
	} else {
		tree, err = m.applyConfiguration(object.Tree(), patch, run.Env().World.Catalog().Schema(object.GVK()))
	}
	if err != nil || value.Equal(tree, object.Tree()) {
		return object, err
	}
	return object.WithTree(tree), nil
}

func (m *mutation) applyConfiguration(tree map[string]any, result any, schema kube.Schema) (map[string]any, error) {
	patch, ok := result.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("an apply configuration must be an Object, not a %s", value.TypeName(result))
	}
	if m.template != nil && len(patch) > 0 {
		patch = value.With(nil, patch, m.template...)
	}
	merged, err := applier{m.replaceAtomic}.merge(tree, patch, schema, nil)
	if err != nil {
		return nil, fmt.Errorf("error applying patch: %w", err)
	}
	return value.MapAt(merged), nil
}

// applyJSONPatch uses the library version of the API server, whose edge cases differ from later ones.
func applyJSONPatch(tree map[string]any, operations any) (map[string]any, error) {
	if list, ok := operations.([]any); ok && len(list) == 0 {
		return tree, nil
	}
	patch, err := jsonpatch.DecodePatch([]byte(value.JSON(operations)))
	if err != nil {
		return nil, errors.New("a JSON patch must be a list of JSONPatch")
	}
	data, err := patch.Apply([]byte(value.JSON(tree)))
	switch {
	case errors.Is(err, jsonpatch.ErrTestFailed):
		return tree, nil
	case err != nil:
		return nil, fmt.Errorf("JSON Patch: %w", err)
	}
	var patched map[string]any
	err = json.Unmarshal(data, &patched)
	return patched, err
}
