package review

import (
	"context"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// Issuer is all that gitgrant's issuer does for an endpoint.
type Issuer interface {
	Reviewer
	Admitter
	// Exempt says what an inspection may leave out of the facts.
	Exempt(context.Context, ExemptionQuery) (Exemption, error)
}

// Admitter keeps single use, and knows whose access has ended.
type Admitter interface {
	// Admit fails with a refusal where the machine has no access any more.
	Admit(context.Context, Admission) (Reuse, error)
}

// Admission asks to go on with a request. The ids are optional.
type Admission struct {
	Machine string `json:"machine"` // its key's thumbprint
	// Use is an id to use up, and remember until the given time.
	Use   string    `json:"use,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Unused is an id that must not have been used.
	Unused string `json:"unused,omitempty"`
	// Running is the id of a grant whose push is still under way. Such a call asks for nothing.
	Running string `json:"running,omitempty"`
}

// Reuse says which of an Admission's ids had been used before.
type Reuse struct {
	Repeated bool `json:"repeated,omitempty"` // Use
	Spent    bool `json:"spent,omitempty"`    // Unused
}

// Any reports whether the admission has failed.
func (r Reuse) Any() bool { return r.Repeated || r.Spent }

// AdmitAll asks for each admission in turn. It stops after one that fails, so that a replayed proof spends no grant.
func AdmitAll(ctx context.Context, by Admitter, admissions []Admission) ([]Reuse, error) {
	var found []Reuse
	for _, admission := range admissions {
		reuse, err := by.Admit(ctx, admission)
		if err != nil {
			return nil, err
		}
		found = append(found, reuse)
		if reuse.Any() {
			break
		}
	}
	return found, nil
}

// AdmittingReviewer is an issuer that runs elsewhere, and so admits and reviews a push in one round trip.
type AdmittingReviewer interface {
	AdmitAndReview(context.Context, FirstSubmission) (FirstVerdict, error)
}

// FirstSubmission is a Submission whose request has yet to be admitted.
type FirstSubmission struct {
	Admissions []Admission `json:"admissions"`
	Submission Submission  `json:"submission"`
}

// FirstVerdict answers a FirstSubmission. Where an admission has failed, there was no review.
type FirstVerdict struct {
	Reuse   []Reuse `json:"reuse"`
	Verdict Verdict `json:"verdict"`
	// Refusal is set where the request was admitted, and the review then refused it as a whole.
	Refusal string `json:"refusal,omitempty"`
}

// AdmitAndReview answers a FirstSubmission on the issuer's side.
func AdmitAndReview(ctx context.Context, issuer Issuer, first FirstSubmission) (FirstVerdict, error) {
	found, err := AdmitAll(ctx, issuer, first.Admissions)
	if err != nil || slices.ContainsFunc(found, Reuse.Any) {
		return FirstVerdict{Reuse: found}, err
	}
	verdict, err := issuer.Review(ctx, first.Submission)
	if refused, ok := refusal.As(err); ok {
		return FirstVerdict{Reuse: found, Refusal: refused.Message}, nil
	}
	return FirstVerdict{Reuse: found, Verdict: verdict}, err
}

// Ledger remembers what was used.
type Ledger interface {
	// Use reports whether this is the first use of id, and remembers it until the given time.
	Use(id string, until time.Time) (bool, error)
	Used(id string) (bool, error)
}

// Against checks the admission's ids in a ledger.
func (a Admission) Against(ledger Ledger) (s Reuse, err error) {
	if a.Use != "" {
		var first bool
		first, err = ledger.Use(a.Use, a.Until)
		s.Repeated = !first
	}
	if a.Unused != "" && err == nil {
		s.Spent, err = ledger.Used(a.Unused)
	}
	return s, err
}
