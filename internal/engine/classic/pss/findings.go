package pss

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kpol-dev/kpol/internal/value"
)

// finding is a field that breaks a control.
type finding struct {
	path     value.Path // from the pod
	values   []string   // the offending values, if the message shows any
	list     bool       // the field is a list
	required bool       // the field is missing
}

// findings returns the fields of a pod that make the test fail.
func (t test) findings(tree map[string]any) []finding {
	var found, inherited []finding
	for _, field := range t.pod {
		found = append(found, t.offenders(tree, value.Path{"spec"}, field)...)
	}
	for _, container := range containerPaths(tree) {
		missing, isMissing := t.missing(tree, container)
		switch {
		case isMissing && t.pod != nil:
			inherited = append(inherited, missing)
		case isMissing:
			found = append(found, missing)
		}
		for _, field := range t.container {
			if !isMissing || field != t.required {
				found = append(found, t.offenders(tree, container, field)...)
			}
		}
	}
	if t.annotated {
		found = append(found, t.offenders(tree, value.Path{"metadata"}, "annotations.*")...)
	}
	if t.required == seccompType && len(found) > 0 {
		return found // a forbidden profile hides the missing ones
	}
	return append(found, inherited...)
}

// missing reports whether a container lacks the required field, and gets no good value from its pod.
func (t test) missing(tree map[string]any, container value.Path) (finding, bool) {
	if t.required == "" {
		return finding{}, false
	}
	steps := strings.Split(t.required, ".")
	path := container.Field(steps...)
	if v := value.At[any](tree, path...); v != nil && !value.Equal(v, []any{}) {
		return finding{}, false
	}
	podPath := value.Path{"spec"}.Field(steps...)
	if v := value.At[any](tree, podPath...); t.pod != nil && v != nil && !t.rejects(tree, podPath, v) {
		return finding{}, false
	}
	if t.required == escalation && value.MapAt(tree, path[:len(path)-1]...) != nil {
		return finding{path: path, values: []string{"nil"}}, true
	}
	return finding{path: path, required: true}, true
}

// offenders returns a finding for each value of field, below parent, that fails the test by itself.
func (t test) offenders(tree map[string]any, parent value.Path, field string) []finding {
	var found []finding
	for _, path := range expand(tree, parent, strings.Split(field, ".")) {
		v := value.At[any](tree, path...)
		if !t.rejects(tree, path, v) {
			continue
		}
		f := finding{path: path}
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				if field == dropped || t.rejects(tree, path, []any{item}) {
					f.values = append(f.values, value.Text(item))
				}
			}
			slices.Sort(f.values)
			f.values, f.list = slices.Compact(f.values), true
		case map[string]any:
			if !t.restricted {
				f.values = []string{value.StringAt(v, "path")}
			}
		default:
			f.values = []string{value.Text(v)}
		}
		found = append(found, f)
	}
	return found
}

// expand returns the paths below parent that fit steps and hold a value.
func expand(tree map[string]any, parent value.Path, steps []string) []value.Path {
	node := value.At[any](tree, parent...)
	switch {
	case node == nil:
		return nil
	case len(steps) == 0:
		return []value.Path{parent}
	case steps[0] != "*":
		return expand(tree, parent.Field(steps[0]), steps[1:])
	}
	var paths []value.Path
	for i := range value.ListAt(node) {
		paths = append(paths, expand(tree, parent.Index(i), steps[1:])...)
	}
	for _, key := range value.Keys(value.MapAt(node)) {
		if key != "name" { // a volume's name is not its source
			paths = append(paths, expand(tree, parent.Field(key), steps[1:])...)
		}
	}
	return paths
}

// rejects reports whether the test fails for a compliant pod that is given v at path.
func (t test) rejects(tree map[string]any, path value.Path, v any) bool {
	context := map[string]any{
		"allowPrivilegeEscalation": false,
		"runAsNonRoot":             true,
		"seccompProfile":           map[string]any{"type": "RuntimeDefault"},
		"capabilities":             map[string]any{"drop": []any{"ALL"}},
	}
	container := map[string]any{"securityContext": context}
	if path[0] == "metadata" { // an annotation counts only if it names a container of the pod
		_, name, _ := strings.Cut(path[2], "/")
		if _, ok := containerNamed(tree, name); ok {
			container["name"] = name
		}
	}
	probe := map[string]any{"spec": map[string]any{"containers": []any{container}}}
	if isContainerField(path) {
		path = value.Path{"spec", "containers", "0"}.Field(path[3:]...)
	}
	for i := len(path) - 1; i > 2 || i == 2 && path[1] == "volumes"; i-- {
		if isIndex(path[i]) { // the item stands alone in its list
			v, path = []any{value.With(nil, v, path[i+1:]...)}, path[:i]
		}
	}
	var typed corev1.PodTemplateSpec
	if convert(value.With(probe, v, path...), &typed) != nil {
		return true
	}
	return !t.run(&typed.ObjectMeta, &typed.Spec).Allowed && (path[len(path)-1] != "volumes" || hasSource(typed.Spec))
}

// hasSource tells a volume's source from a field that volumes do not have.
func hasSource(spec corev1.PodSpec) bool {
	return spec.Volumes[0].VolumeSource != corev1.VolumeSource{}
}

func isIndex(step string) bool { return step != "" && strings.Trim(step, "0123456789") == "" }

func isContainerField(path value.Path) bool {
	return len(path) > 3 && strings.HasSuffix(strings.ToLower(path[1]), "containers")
}

func containerNamed(tree map[string]any, name string) (map[string]any, bool) {
	for _, path := range containerPaths(tree) {
		if container := value.MapAt(tree, path...); container["name"] == name {
			return container, true
		}
	}
	return nil, false
}
