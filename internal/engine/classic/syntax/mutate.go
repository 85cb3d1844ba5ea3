package syntax

import (
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/pattern"
)

// Mutate is the body of a mutate rule.
type Mutate struct {
	Patch
	Targets    []Target `json:"targets"`
	OnExisting *bool    `json:"mutateExistingOnPolicyUpdate"`
}

// Patch holds the patches that a foreach may have too.
type Patch struct {
	rawPatch
	At      diag.Pos
	Merge   *pattern.Spec
	JSON    string      `json:"patchesJson6902"`
	ForEach []PatchLoop `json:"foreach"`
}

type rawPatch struct {
	Merge any `json:"patchStrategicMerge"`
}

// PatchLoop is an entry of mutate.foreach.
type PatchLoop struct {
	Loop
	Patch
	Order string `json:"order" enum:"Ascending,Descending"`
}

// Target names the existing objects that a rule patches.
type Target struct {
	Gate
	Reference
	Selector map[string]any `json:"selector"`
}

func (p *Patch) parse() {
	if raw := p.rawPatch.Merge; raw != nil {
		p.Merge = new(pattern.Parse(raw, p.At.Field("patchStrategicMerge")))
	}
	for i := range p.ForEach {
		p.ForEach[i].parse()
	}
}
