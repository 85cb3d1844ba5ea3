package syntax

import (
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/cond"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/vars"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Cleanup is the spec of a CleanupPolicy or ClusterCleanupPolicy.
type Cleanup struct {
	rawConditions
	At          diag.Pos
	Context     []vars.EntrySpec `json:"context"`
	Match       match.Spec       `json:"match" required:"true"`
	Exclude     match.Spec       `json:"exclude"`
	Conditions  cond.Spec
	Schedule    string `json:"schedule" required:"true"`
	Propagation string `json:"deletionPropagationPolicy" enum:"Foreground,Background,Orphan"`
}

// ParseCleanup parses a document of CleanupKind.
func ParseCleanup(doc *kube.Object) (*Cleanup, diag.List) {
	c, problems := decodeSpec[Cleanup](doc)
	c.Conditions = cond.Parse(c.rawConditions.Conditions, c.At.Field("conditions"))
	return c, problems
}
