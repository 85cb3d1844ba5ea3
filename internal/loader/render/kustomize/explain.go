package kustomize

import "strings"

// explain shortens an error of kustomize, which wraps it once for each level, and may quote a Secret.
func (b *build) explain(err error) string {
	message := unmarked(err.Error())
	for _, wrapper := range []string{"recursed accumulation of path ", "accumulating resources: ", "accumulating components: "} {
		if i := strings.LastIndex(message, wrapper); i >= 0 {
			message = message[i+len(wrapper):]
		}
	}
	if before, _, found := strings.Cut(message, " with config: `"); found {
		if end := strings.LastIndex(message, "`: "); end >= 0 {
			before += message[end+1:]
		}
		message = before
	}
	message, _, _ = strings.Cut(strings.TrimPrefix(message, "accumulation err='"), "': must build at directory")
	if strings.Contains(message, "PatchStrategicMergeTransformer: open ") { // each file exists, so it took a patch for a name
		return "an inline entry of patchesStrategicMerge needs a kind and a metadata.name, in valid YAML"
	}
	for _, quotes := range []string{"literal sources", "invalid literal source", "map[string]interface", "in object {", "[patch: \"", "invalid utf8 bytes"} {
		if before, _, found := strings.Cut(message, quotes); found {
			message = before + quotes + " …"
		}
	}
	if before, addresses, found := strings.Cut(message, "merging from generator &{"); found { // they differ on each run
		_, after, _ := strings.Cut(addresses, "}")
		message = before + "merging from generator" + after
	}
	return strings.TrimSpace(b.tree.DisplayIn(message))
}
