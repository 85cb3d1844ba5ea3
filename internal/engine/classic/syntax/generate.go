package syntax

import "github.com/kpol-dev/kpol/internal/diag"

// Generate is the body of a generate rule.
type Generate struct {
	Output
	ForEach     []OutputLoop `json:"foreach"`
	OnExisting  *bool        `json:"generateExisting"`
	Orphan      *bool        `json:"orphanDownstreamOnPolicyDelete"`
	Synchronize bool         `json:"synchronize"`
}

// Output says which objects are made, and of what.
type Output struct {
	Reference
	At    diag.Pos
	Data  any `json:"data"`
	Clone struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"clone"`
	CloneList struct {
		Namespace string         `json:"namespace"`
		Kinds     []string       `json:"kinds"`
		Selector  map[string]any `json:"selector"`
	} `json:"cloneList"`
}

// OutputLoop is an entry of generate.foreach.
type OutputLoop struct {
	Loop
	Output
}
