// Package refusal holds the errors whose text is written for the caller. Any other error is the
// gateway's own failure: it goes to the log, and the caller hears only that something failed.
package refusal

import (
	"errors"
	"fmt"
)

// Class says whose move it is.
type Class int

// The three classes.
const (
	ClassDenied      Class = iota + 1 // the caller may not; only this class is a decision
	ClassInvalid                      // the call must change
	ClassUnavailable                  // something is down, and the same call may work later
)

// Kind is a Class in the detail that a client acts on.
type Kind int

// The kinds.
const (
	Denied          Kind = iota + 1
	Unauthenticated      // the credential is missing or has ended
	NotFound             // there is no such thing for this caller
	Limited              // the caller has used up a share

	Invalid
	Conflict // it no longer fits the state of things

	Unavailable    // the gateway
	UpstreamFailed // a forge or an identity provider
)

// Class returns the class of the kind.
func (k Kind) Class() Class {
	switch k {
	case Denied, Unauthenticated, NotFound, Limited:
		return ClassDenied
	case Invalid, Conflict:
		return ClassInvalid
	}
	return ClassUnavailable
}

// Code names one cause on which a client acts by itself.
type Code string

// Error is a refusal: one sentence that says what failed and what to do next.
type Error struct {
	Kind    Kind   `json:"-"`
	Code    Code   `json:"code,omitempty"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) *Error {
	return &Error{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// With sets the error's code.
func (e *Error) With(code Code) *Error {
	e.Code = code
	return e
}

// As returns the refusal in err, if there is one.
func As(err error) (*Error, bool) { return errors.AsType[*Error](err) }

// KindOf returns zero for an error that is no refusal.
func KindOf(err error) Kind {
	if refused, ok := As(err); ok {
		return refused.Kind
	}
	return 0
}

// Is reports whether err is a refusal with that code.
func Is(err error, code Code) bool {
	refused, ok := As(err)
	return ok && refused.Code == code
}
