package syntax

import (
	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/cond"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/classic/pss"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Exception is the spec of a PolicyException.
type Exception struct {
	rawConditions
	At          diag.Pos
	Background  *bool `json:"background"`
	Conditions  cond.Spec
	Exceptions  []ExceptedRules `json:"exceptions" required:"true"`
	Match       match.Spec      `json:"match" required:"true"`
	PodSecurity []pss.Exclusion `json:"podSecurity"`
}

// rawConditions are those of the newer kinds, which have no plain list.
type rawConditions struct {
	Conditions map[string]any `json:"conditions"`
}

// ExceptedRules names rules of one policy. A rule's name may hold wildcards.
type ExceptedRules struct {
	PolicyName string   `json:"policyName" required:"true"`
	RuleNames  []string `json:"ruleNames" required:"true"`
}

// ParseException parses a document of ExceptionKind.
func ParseException(doc *kube.Object) (*Exception, diag.List) {
	e, problems := decodeSpec[Exception](doc)
	e.Conditions = cond.Parse(e.rawConditions.Conditions, e.At.Field("conditions"))
	return e, problems
}
