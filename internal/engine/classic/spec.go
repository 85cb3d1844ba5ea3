package classic

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kpol-dev/kpol/internal/diag"
	"github.com/kpol-dev/kpol/internal/engine/classic/match"
	"github.com/kpol-dev/kpol/internal/engine/classic/pss"
	"github.com/kpol-dev/kpol/internal/engine/vars"
)

// document is the envelope of every kyverno.io kind.
type document[Spec any] struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       Spec              `json:"spec" required:"true"`
	Status     any               `json:"status"`
}

type policySpec struct {
	At diag.Pos
	// Rules stay trees here, because autogen and references work on the tree.
	Rules                          []map[string]any `json:"rules"`
	Admission                      *bool            `json:"admission"`
	Background                     *bool            `json:"background"`
	ApplyRules                     string           `json:"applyRules" enum:"All,One"`
	EmitWarning                    bool             `json:"emitWarning"`
	FailurePolicy                  string           `json:"failurePolicy" enum:"Ignore,Fail"`
	GenerateExisting               bool             `json:"generateExisting"`
	GenerateExistingOnPolicyUpdate *bool            `json:"generateExistingOnPolicyUpdate"`
	MutateExistingOnPolicyUpdate   bool             `json:"mutateExistingOnPolicyUpdate"`
	SchemaValidation               bool             `json:"schemaValidation"`
	UseServerSideApply             bool             `json:"useServerSideApply"`
	FailureAction                  string           `json:"validationFailureAction" enum:"Audit,Enforce,audit,enforce"`
	FailureActionOverrides         []overrideSpec   `json:"validationFailureActionOverrides"`
	WebhookTimeoutSeconds          *int             `json:"webhookTimeoutSeconds"`
	Webhook                        webhookSpec      `json:"webhookConfiguration"`
}

type webhookSpec struct {
	At              diag.Pos
	FailurePolicy   string `json:"failurePolicy" enum:"Ignore,Fail"`
	MatchConditions []any  `json:"matchConditions"`
	TimeoutSeconds  *int   `json:"timeoutSeconds"`
}

type overrideSpec struct {
	At                diag.Pos
	Action            string                `json:"action" enum:"Audit,Enforce,audit,enforce"`
	Namespaces        []string              `json:"namespaces"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
}

type ruleSpec struct {
	tree map[string]any // as decoded
	gateSpec
	Name                   string            `json:"name" required:"true"`
	Match                  match.Spec        `json:"match" required:"true"`
	Exclude                match.Spec        `json:"exclude"`
	CELPreconditions       []any             `json:"celPreconditions"`
	ImageExtractors        vars.Extractors   `json:"imageExtractors"`
	ReportProperties       map[string]string `json:"reportProperties"`
	SkipBackgroundRequests *bool             `json:"skipBackgroundRequests"`
	Validate               *validateSpec     `json:"validate"`
	Mutate                 *mutateSpec       `json:"mutate"`
	Generate               *generateSpec     `json:"generate"`
	VerifyImages           []map[string]any  `json:"verifyImages"`
}

// gateSpec is what rules, loops and mutate targets all begin with.
type gateSpec struct {
	At            diag.Pos
	Context       []vars.EntrySpec `json:"context"`
	Preconditions any              `json:"preconditions"`
}

type loopSpec struct {
	gateSpec
	List string `json:"list" required:"true"`
}

type validateSpec struct {
	checkSpec
	At                      diag.Pos
	Message                 string         `json:"message"`
	FailureAction           string         `json:"failureAction" enum:"Audit,Enforce"`
	FailureActionOverrides  []overrideSpec `json:"failureActionOverrides"`
	AllowExistingViolations *bool          `json:"allowExistingViolations"`
	Assert                  any            `json:"assert"`
	CEL                     map[string]any `json:"cel"`
	Manifests               map[string]any `json:"manifests"`
	PodSecurity             *pss.Spec      `json:"podSecurity"`
}

// checkSpec holds the checks that a foreach may have too.
type checkSpec struct {
	Pattern    any             `json:"pattern"`
	AnyPattern []any           `json:"anyPattern"`
	Deny       *denySpec       `json:"deny"`
	ForEach    []checkLoopSpec `json:"foreach"`
}

type denySpec struct {
	Conditions any `json:"conditions"`
}

type checkLoopSpec struct {
	loopSpec
	checkSpec
	ElementScope *bool `json:"elementScope"`
}

type mutateSpec struct {
	patchSpec
	At         diag.Pos
	Targets    []targetSpec `json:"targets"`
	OnExisting *bool        `json:"mutateExistingOnPolicyUpdate"`
}

type patchSpec struct {
	Merge   any             `json:"patchStrategicMerge"`
	JSON    string          `json:"patchesJson6902"`
	ForEach []patchLoopSpec `json:"foreach"`
}

type patchLoopSpec struct {
	loopSpec
	patchSpec
	Order string `json:"order" enum:"Ascending,Descending"`
}

// referenceSpec names an object.
type referenceSpec struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

type targetSpec struct {
	gateSpec
	referenceSpec
	Selector map[string]any `json:"selector"`
}

type generateSpec struct {
	outputSpec
	At          diag.Pos
	ForEach     []outputLoopSpec `json:"foreach"`
	OnExisting  *bool            `json:"generateExisting"`
	Orphan      bool             `json:"orphanDownstreamOnPolicyDelete"`
	Synchronize bool             `json:"synchronize"`
}

type outputSpec struct {
	referenceSpec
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

type outputLoopSpec struct {
	loopSpec
	outputSpec
}

// count returns how many of the flags are set.
func count(flags ...bool) int {
	n := 0
	for _, flag := range flags {
		if flag {
			n++
		}
	}
	return n
}
