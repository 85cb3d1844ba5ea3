package rule

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// Status is a rule's verdict. The zero Status is no result at all, which differs from Skip.
type Status uint8

// The statuses, in the order of a report's summary.
const (
	None Status = iota
	Pass
	Fail
	Warn
	Error
	Skip
)

func (s Status) String() string {
	return [...]string{"none", "pass", "fail", "warn", "error", "skip"}[s]
}

// Cause says why a result is not a plain verdict on the object.
type Cause uint8

// The causes.
const (
	NoCause           Cause = iota
	CausePrecondition       // a precondition or match condition was false
	CauseException          // a PolicyException applied
	CausePreexisting        // the old object broke the rule too
	CauseUnavailable        // something that the rule needs is not at hand
	CauseBaseline           // the violation is listed in the baseline
	CauseMatchError         // a match condition raised an error, so the API server itself refuses
)

func (c Cause) String() string {
	return [...]string{"", "precondition", "exception", "pre-existing", "unavailable", "baseline", "match-error"}[c]
}

// Result is what one rule says about one request. A run holds millions, so
// whatever a plain pass does not need lives in Detail.
type Result struct {
	Rule    *Meta  // set by the engine, unless the rule has
	Message string // worded as Kyverno words it
	Detail  *Detail
	Status  Status
	Cause   Cause
	// Denies says that this Fail or Error makes a cluster refuse the request.
	Denies bool
	// Enforced says that a background scan, which denies nothing, found what admission would deny.
	Enforced bool
	// Crowded says that a quota refuses because it has too little left.
	Crowded bool
}

// Detail holds the optional parts of a Result.
type Detail struct {
	Path    value.Path // the field of the object that the verdict is about
	Want    string     // what that field should have been
	SetBy   *Meta      // the mutation that last changed that field, if one did
	Summary string     // the author's message alone, where Message wraps it
	// Parts lead from Path to each field or item that is at fault, where Path stands for several.
	Parts []value.Path
	// Others are the further places that fail, where a cluster names only the first.
	// Each has the fields above, and Derived.
	Others []Detail
	// Excused counts the places that a baseline has taken away.
	Excused    int
	Properties map[string]string
	Patched    *kube.Object // the object after a mutation that changed it
	Effects    []Effect
	// Idle says that a Deferred rule has no effects, and in the same world would have none for any other request that triggers it.
	Idle       bool
	Exceptions []*kube.Object // the PolicyExceptions that applied
	// Derived is set if the result is about something that a controller creates for the object. Path is then in its template.
	Derived *Derivation
}

// Derivation says what a derived result is about.
type Derivation struct {
	Kind string
	// Added is the field that the verdict is about, if only the derived object has it.
	Added value.Path
}

// Effect is a write that a Deferred rule asks of the controller.
type Effect struct {
	Object *kube.Object // what should be stored, without kpol's tracking labels
	Source *kube.Object // for a clone, its original
	// InLoop marks an effect of a generate foreach, for which a missing namespace is an error.
	InLoop bool
	// Apply asks to merge into an existing object instead of replacing it.
	Apply bool
	// Subresource is the part of a target that a patch is sent to, such as status.
	Subresource string
}

// Passed returns a Pass.
func Passed(message string) Result { return Result{Status: Pass, Message: message} }

// Failed returns a Fail.
func Failed(message string) Result { return Result{Status: Fail, Message: message} }

// Skipped returns a Skip.
func Skipped(cause Cause, message string) Result {
	return Result{Status: Skip, Cause: cause, Message: message}
}

// Errored returns an Error whose cause tells whether err is ErrUnavailable.
func Errored(err error) Result {
	result := Result{Status: Error, Message: err.Error()}
	if errors.Is(err, ErrUnavailable) {
		result.Cause = CauseUnavailable
	}
	return result
}

// ErroredAll returns one Error for several failures, of which it spells out the first few.
func ErroredAll(failures []error) Result {
	const shown = 3
	result := Errored(errors.Join(failures...))
	texts := make([]string, min(len(failures), shown))
	for i := range texts {
		texts[i] = failures[i].Error()
	}
	if result.Message = strings.Join(texts, "; "); len(failures) > shown {
		result.Message += fmt.Sprintf("; and %d more", len(failures)-shown)
	}
	return result
}

// Err is the inverse of Errored.
func (r Result) Err() error { return resultError(r) }

type resultError Result

func (e resultError) Error() string { return e.Message }

func (e resultError) Is(target error) bool {
	return target == ErrUnavailable && e.Cause == CauseUnavailable
}

// Details returns a copy of the result's detail, which is zero if it has none.
func (r Result) Details() Detail {
	if r.Detail == nil {
		return Detail{}
	}
	return *r.Detail
}

// Derived returns the kind of the derived object that the result is about, or "".
func (r Result) Derived() string {
	if r.Detail == nil || r.Detail.Derived == nil {
		return ""
	}
	return r.Detail.Derived.Kind
}

// With returns the result with the given detail.
func (r Result) With(detail Detail) Result {
	r.Detail = &detail
	return r
}

// IsFinding reports whether the result is a violation or an error, even one that was let through.
func (r Result) IsFinding() bool {
	return r.Violates() || r.Status == Warn || r.Cause == CausePreexisting
}

// Mutates reports whether the result changed the request's object.
func (r Result) Mutates() bool {
	return r.Detail != nil && r.Detail.Patched != nil && r.Rule.Phase < Validate
}

// Violates reports whether the result is a Fail or an Error.
func (r Result) Violates() bool { return r.Status == Fail || r.Status == Error }
