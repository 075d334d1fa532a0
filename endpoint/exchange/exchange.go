// Package exchange is an authorised request, as the endpoint hands it to the code that receives or serves.
package exchange

import (
	"context"
	"io"
	"net/http"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Admission is the issuer's leave for one request: its proof is new, its grant unspent and its machine has access.
// A push may be worked on before it has that leave, but nothing is told, recorded or sent upstream until then.
type Admission interface {
	// Spend uses the grant up. Of requests that race with one grant, one is admitted.
	Spend(context.Context) error
	// Confirm asks for the leave unless that was done, and returns the answer.
	Confirm(context.Context) error
	// Review confirms and then asks the reviewer, in one call where the reviewer can do both.
	Review(context.Context, review.Reviewer, review.Submission) (review.Verdict, error)
	// ReportRunning tells the issuer that this replica is still at work on the push, even if git has left.
	ReportRunning(context.Context) error
}

// Exchange is one request and its answer.
type Exchange struct {
	Request   *http.Request
	Response  http.ResponseWriter
	Service   gitwire.Service
	Claims    *grant.Claims
	Admission Admission

	fields []zap.Field
	begun  bool
}

// Context ends when the client leaves, or its machine loses access.
func (x *Exchange) Context() context.Context { return x.Request.Context() }

// Machine returns the thumbprint of the key to which the grant is bound.
func (x *Exchange) Machine() string { return x.Claims.Key.Thumbprint }

// Note adds to the request's log line.
func (x *Exchange) Note(fields ...zap.Field) { x.fields = append(x.fields, fields...) }

// Notes returns what was noted.
func (x *Exchange) Notes() []zap.Field { return x.fields }

// Begun reports whether the answer has started.
func (x *Exchange) Begun() bool { return x.begun }

// Begin starts a successful answer, which only an admitted request gets.
func (x *Exchange) Begin(mediaType string) error {
	if err := x.Admission.Confirm(x.Context()); err != nil {
		return err
	}
	x.Response.Header().Set("Content-Type", mediaType)
	x.begun = true
	return nil
}

// Answer sends a whole answer.
func (x *Exchange) Answer(mediaType string, body []byte) error {
	if err := x.Begin(mediaType); err != nil {
		return err
	}
	_, err := x.Response.Write(body)
	return err
}

// Result returns a writer that begins the answer at its first write.
// It flushes each, so that progress and keepalives get through.
func (x *Exchange) Result() io.Writer { return resultWriter{x} }

type resultWriter struct{ x *Exchange }

func (w resultWriter) Write(p []byte) (int, error) {
	x := w.x
	if err := context.Cause(x.Context()); err != nil && x.Service == gitwire.UploadPack {
		return 0, err // a push still has a reason to tell
	}
	if !x.begun {
		if err := x.Begin(x.Service.MediaType("result")); err != nil {
			return 0, err
		}
	}
	n, err := x.Response.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(x.Response).Flush()
}

// Message returns what the agent is told of an error. Only errors written for it are passed on.
func Message(err error) string {
	if refused, ok := refusal.As(err); ok {
		return refused.Message
	}
	return "the gateway failed and changed nothing; try again, or ask its operator to read the log"
}
