package syntax

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/kube"
)

// Policy is the spec of a ClusterPolicy or Policy. A pointer is nil if its field is not written.
type Policy struct {
	rawPolicy
	At                             diag.Pos
	Rules                          []*Rule
	Admission                      *bool      `json:"admission"`
	Background                     *bool      `json:"background"`
	ApplyRules                     string     `json:"applyRules" enum:"All,One"`
	EmitWarning                    bool       `json:"emitWarning"`
	FailurePolicy                  string     `json:"failurePolicy" enum:"Ignore,Fail"`
	GenerateExisting               bool       `json:"generateExisting"`
	GenerateExistingOnPolicyUpdate *bool      `json:"generateExistingOnPolicyUpdate"`
	MutateExistingOnPolicyUpdate   bool       `json:"mutateExistingOnPolicyUpdate"`
	SchemaValidation               bool       `json:"schemaValidation"`
	UseServerSideApply             bool       `json:"useServerSideApply"`
	FailureAction                  string     `json:"validationFailureAction" enum:"Audit,Enforce,audit,enforce"`
	FailureActionOverrides         []Override `json:"validationFailureActionOverrides"`
	WebhookTimeoutSeconds          *int       `json:"webhookTimeoutSeconds"`
	Webhook                        Webhook    `json:"webhookConfiguration"`
}

type rawPolicy struct {
	Rules []map[string]any `json:"rules"`
}

// Webhook says how the API server calls Kyverno for a policy.
type Webhook struct {
	At              diag.Pos
	FailurePolicy   string `json:"failurePolicy" enum:"Ignore,Fail"`
	MatchConditions []any  `json:"matchConditions"`
	TimeoutSeconds  *int   `json:"timeoutSeconds"`
}

// Override is the failure action of some namespaces.
type Override struct {
	At                diag.Pos
	Action            string                `json:"action" enum:"Audit,Enforce,audit,enforce"`
	Namespaces        []string              `json:"namespaces"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
}

// ParsePolicy parses a document of PolicyKind.
func ParsePolicy(doc *kube.Object) (*Policy, diag.List) {
	p, problems := decodeSpec[Policy](doc)
	for i, tree := range p.rawPolicy.Rules {
		r, found := ParseRule(tree, p.At.Field("rules").Index(i))
		p.Rules, problems = append(p.Rules, r), append(problems, found...)
	}
	return p, problems
}
