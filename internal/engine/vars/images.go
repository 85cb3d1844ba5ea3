package vars

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// FoundImage is an image that an object names.
type FoundImage struct {
	kube.Image
	Group, Key string     // its place in the images variable
	Path       value.Path // its place in the object
}

// PodImages returns the images of a Pod or a Pod controller. The error is about the first
// malformed name, and the other images are returned all the same.
func PodImages(object *kube.Object) (found []FoundImage, malformed error) {
	podSpec, ok := kube.PodSpecPath(object.Kind)
	if !ok {
		return nil, nil
	}
	for _, group := range ContainerGroups() {
		list := podSpec.Field(group)
		for i, container := range value.ListAt(object.Tree(), list...) {
			reference := value.StringAt(container, "image")
			if image, err := kube.ParseImage(reference); err == nil {
				found = append(found, FoundImage{image, group, value.StringAt(container, "name"), list.Index(i).Field("image")})
			} else if reference != "" {
				malformed = cmp.Or(malformed, err)
			}
		}
	}
	return found, malformed
}

// ContainerGroups returns the fields of a Pod spec that list containers.
func ContainerGroups() []string {
	return []string{"initContainers", "containers", "ephemeralContainers"}
}

// ImagesTree returns the value of the images variable.
func ImagesTree(found []FoundImage) map[string]any {
	tree := map[string]any{}
	for _, image := range found {
		if tree[image.Group] == nil {
			tree[image.Group] = map[string]any{}
		}
		value.MapAt(tree, image.Group)[image.Key] = image.Tree()
	}
	return tree
}

// Tree returns the image as variables show it.
func (f FoundImage) Tree() map[string]any {
	tree := map[string]any{
		"name": f.Name, "path": f.Image.Path, "jsonPointer": pointer(f.Path),
		"reference": f.String(), "referenceWithTag": f.ReferenceWithTag(),
	}
	for key, text := range map[string]string{"registry": f.Registry, "tag": f.Tag, "digest": f.Digest} {
		if text != "" {
			tree[key] = text
		}
	}
	return tree
}

func pointer(path value.Path) string { return "/" + strings.Join(path, "/") }

// ExtractorSpec is one entry of a rule's imageExtractors.
type ExtractorSpec struct {
	At       diag.Pos
	Path     string `json:"path" required:"true"`
	Value    string `json:"value"`
	Name     string `json:"name"`
	Key      string `json:"key"`
	JMESPath string `json:"jmesPath"`
}

// Extractors say where objects hold images, by kind.
type Extractors map[string][]ExtractorSpec

// Images returns the images of the scope's object: those that the extractors for
// its kind find, or else those of its Pod spec.
func (e Extractors) Images(scope *Scope) ([]FoundImage, error) {
	object := scope.env.Subject()
	specs, custom := e[object.Kind]
	if !custom {
		return PodImages(object)
	}
	var found []FoundImage
	for _, spec := range specs {
		steps := strings.FieldsFunc(spec.Path, func(r rune) bool { return r == '/' || r == ' ' })
		if spec.Value == "" && len(steps) > 0 {
			steps, spec.Value = steps[:len(steps)-1], steps[len(steps)-1]
		}
		for _, holder := range expand(object.Tree(), nil, steps) {
			image, err := spec.extract(scope, holder)
			if err != nil {
				return nil, fmt.Errorf("extracting the image at %s: %w", holder, err)
			}
			found = append(found, image...)
		}
	}
	return found, nil
}

func (spec ExtractorSpec) extract(scope *Scope, holder value.Path) ([]FoundImage, error) {
	tree, path := scope.env.Subject().Tree(), holder.Field(spec.Value)
	reference := value.StringAt(tree, path...)
	if reference == "" {
		return nil, nil
	}
	if spec.JMESPath != "" {
		expr, err := jp.Compile(spec.JMESPath)
		if err != nil {
			return nil, err
		}
		result, err := expr.Search(reference, scope)
		if err != nil {
			return nil, err
		}
		reference = value.Text(result)
	}
	image, err := kube.ParseImage(reference)
	key := cmp.Or(value.StringAt(tree, holder.Field(spec.Key)...), pointer(path))
	return []FoundImage{{image, cmp.Or(spec.Name, "custom"), key, path}}, err
}

// expand returns the paths that steps lead to, where * stands for every item or value.
func expand(node any, at value.Path, steps []string) []value.Path {
	if len(steps) == 0 {
		return []value.Path{at}
	}
	var paths []value.Path
	switch node := node.(type) {
	case map[string]any:
		for _, key := range value.Keys(node) {
			if steps[0] == "*" || steps[0] == key {
				paths = append(paths, expand(node[key], at.Field(key), steps[1:])...)
			}
		}
	case []any:
		for i, item := range node {
			if steps[0] == "*" {
				paths = append(paths, expand(item, at.Index(i), steps[1:])...)
			}
		}
	}
	return paths
}

// Pin returns the object with the image pinned to a digest. As in Kyverno, the name is written in full.
func (f FoundImage) Pin(object *kube.Object, digest string) *kube.Object {
	return object.With(f.ReferenceWithTag()+"@"+digest, f.Path...)
}
