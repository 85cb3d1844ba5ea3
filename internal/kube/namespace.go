package kube

// NewNamespace returns a Namespace that has only its name.
func NewNamespace(name string) *Object {
	return New(map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}, nil)
}
