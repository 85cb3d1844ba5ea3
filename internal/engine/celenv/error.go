package celenv

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"

	"github.com/kpol-dev/kpol/internal/diag"
)

// Error is a fault at a place in an expression.
type Error struct {
	Reason       string
	Line, Column int // from 1; 0 when unknown

	unknown unknownKind
	name    string // that is unknown
}

// unknownKind says what sort of name the checker did not find.
type unknownKind uint8

const (
	nothingUnknown unknownKind = iota
	unknownField
	unknownReference
)

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Reason
	}
	return fmt.Sprintf("at %d:%d of the expression: %s", e.Line, e.Column, e.Reason)
}

// firstIssue leaves out the later issues, which mostly follow from the first.
func firstIssue(issues *cel.Issues) error {
	first := issues.Errors()[0]
	reason := strings.TrimSuffix(first.Message, " (in container '')")
	fault := &Error{Reason: reason, Line: max(first.Location.Line(), 0), Column: first.Location.Column() + 1}
	// An issue of cel-go has no code, so its text is read here, and nowhere else.
	switch words, name, _ := strings.Cut(strings.TrimSuffix(reason, "'"), " '"); words {
	case "undefined field":
		fault.unknown, fault.name = unknownField, name
	case "undeclared reference to":
		fault.unknown, fault.name = unknownReference, name
	}
	return fault
}

// withSuggestion adds the known name nearest to an unknown one.
func (s *Scope) withSuggestion(err error) error {
	fault, ok := errors.AsType[*Error](err)
	if !ok || fault.unknown == nothingUnknown {
		return err
	}
	var known []string
	if fault.unknown == unknownField {
		for _, v := range s.variables {
			known = append(known, v.name)
		}
	} else {
		for _, identifier := range s.dialect.identifiers() {
			known = append(known, identifier.Name())
		}
		for _, function := range Functions() {
			known = append(known, function.Name)
		}
	}
	helped := *fault // which is cached, and shared between scopes
	if slices.Contains(known, fault.name) {
		helped.Reason += ", which this kind of policy does not have"
		return &helped
	}
	known = slices.DeleteFunc(known, func(name string) bool { return strings.HasPrefix(name, "@") })
	helped.Reason += diag.Suggest(fault.name, known)
	return &helped
}
