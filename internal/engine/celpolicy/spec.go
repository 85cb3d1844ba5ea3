package celpolicy

import (
	"k8s.io/utils/ptr"

	"github.com/kpol-dev/kpol/internal/diag"
)

// The parts of a spec that several kinds share. Each kind's own spec stands beside its rule.

type namedExpression struct {
	At         diag.Pos
	Name       string `json:"name" required:"true"`
	Expression string `json:"expression" required:"true"`
}

type validationSpec struct {
	At                diag.Pos
	Expression        string `json:"expression" required:"true"`
	Message           string `json:"message"`
	MessageExpression string `json:"messageExpression"`
	Reason            string `json:"reason"`
}

type annotationSpec struct {
	At              diag.Pos
	Key             string `json:"key" required:"true"`
	ValueExpression string `json:"valueExpression" required:"true"`
}

// selectionSpec says which requests a policy sees, and what it computes for them.
type selectionSpec struct {
	At               diag.Pos
	MatchConstraints *matchSpec        `json:"matchConstraints"`
	MatchConditions  []namedExpression `json:"matchConditions"`
	Variables        []namedExpression `json:"variables"`
}

// kyvernoSpec is common to Kyverno's kinds that see admission requests.
type kyvernoSpec struct {
	selectionSpec
	AuditAnnotations []annotationSpec `json:"auditAnnotations"`
	Webhook          struct {
		TimeoutSeconds int32 `json:"timeoutSeconds"`
	} `json:"webhookConfiguration"`
}

type failureSpec struct {
	FailurePolicy string `json:"failurePolicy" enum:"Ignore,Fail"`
}

func (s failureSpec) failOpen() bool { return s.FailurePolicy == "Ignore" }

type evaluationSpec struct {
	Mode       string `json:"mode" enum:"Kubernetes,JSON"`
	Admission  toggle `json:"admission"`
	Background toggle `json:"background"`
}

type toggle struct {
	Enabled *bool `json:"enabled"`
}

func (t toggle) or(fallback bool) bool { return ptr.Deref(t.Enabled, fallback) }

type autogenSpec struct {
	PodControllers *struct {
		At          diag.Pos
		Controllers []string `json:"controllers"`
	} `json:"podControllers"`
}
