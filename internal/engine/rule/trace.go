package rule

import "fmt"

// Trace records how a request was judged, as a tree of steps. Callers test it
// for nil before they build arguments, so that it costs one branch when off.
type Trace struct {
	Steps []*Step
	open  []*Step
}

// Step is one decision or computed value.
type Step struct {
	Kind    StepKind `json:"kind"`
	Text    string   `json:"text"`
	Outcome string   `json:"outcome,omitempty"` // a verdict, or a value as JSON
	Steps   []*Step  `json:"steps,omitempty"`

	// OtherKind marks a match that is not met because it is about other kinds of object.
	OtherKind bool `json:"-"`
	// A StepRule carries its result, and the object that the rule saw.
	Result *Result  `json:"-"`
	Seen   *Request `json:"-"`
}

// StepKind says what a step is about.
type StepKind string

// The kinds of step.
const (
	StepRule      StepKind = "rule"
	StepMatch     StepKind = "match"
	StepExclude   StepKind = "exclude"
	StepContext   StepKind = "context"
	StepVariable  StepKind = "variable"
	StepCondition StepKind = "condition"
	StepException StepKind = "exception"
	StepPattern   StepKind = "pattern"
	StepElement   StepKind = "element"
	StepCEL       StepKind = "cel"
	StepImage     StepKind = "image"
)

// Note adds a step to the innermost open one.
func (t *Trace) Note(kind StepKind, outcome, format string, args ...any) *Step {
	step := &Step{Kind: kind, Text: fmt.Sprintf(format, args...), Outcome: outcome}
	if len(t.open) == 0 {
		t.Steps = append(t.Steps, step)
	} else {
		parent := t.open[len(t.open)-1]
		parent.Steps = append(parent.Steps, step)
	}
	return step
}

// Enter adds a step and opens it: later steps are its children, until Leave.
func (t *Trace) Enter(kind StepKind, format string, args ...any) *Step {
	step := t.Note(kind, "", format, args...)
	t.open = append(t.open, step)
	return step
}

// Leave gives step its outcome, and closes it and whatever is still open inside it.
func (t *Trace) Leave(step *Step, outcome string) {
	step.Outcome = outcome
	for i, open := range t.open {
		if open == step {
			t.open = t.open[:i]
			return
		}
	}
}
