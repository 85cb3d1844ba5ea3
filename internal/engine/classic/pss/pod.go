package pss

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// pod is a Pod or a pod template.
type pod struct {
	at    value.Path // within its object
	tree  map[string]any
	typed corev1.PodTemplateSpec
}

func podOf(object *kube.Object) (*pod, error) {
	specPath, ok := kube.PodSpecPath(object.Kind)
	if !ok {
		return nil, fmt.Errorf("podSecurity judges Pods and their controllers, not a %s", object.Kind)
	}
	p := &pod{at: specPath[:len(specPath)-1]}
	p.tree = value.MapAt(object.Tree(), p.at...)
	if err := convert(p.tree, &p.typed); err != nil {
		return nil, fmt.Errorf("reading the pod of %s: %w", object, err)
	}
	return p, nil
}

// convert reads what the checks look at: the spec and the annotations.
func convert(tree map[string]any, typed *corev1.PodTemplateSpec) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{
		"metadata": map[string]any{"annotations": value.MapAt(tree, "metadata", "annotations")},
		"spec":     tree["spec"],
	}, typed)
}

// containerPaths returns the paths of a pod's containers, in the order in which the checks visit them.
func containerPaths(tree map[string]any) []value.Path {
	var paths []value.Path
	for _, list := range []string{"initContainers", "containers", "ephemeralContainers"} {
		for i := range value.ListAt(tree, "spec", list) {
			paths = append(paths, value.Path{"spec", list}.Index(i))
		}
	}
	return paths
}
