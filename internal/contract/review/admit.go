package review

import (
	"context"
	"time"
)

// Issuer is all that gitgrant's issuer does for an endpoint.
type Issuer interface {
	Reviewer
	Gate
	// Exempt says what an inspection may leave out of the facts.
	Exempt(context.Context, ExemptionQuery) (Exemption, error)
}

// Gate keeps single use, and knows whose access has ended.
type Gate interface {
	// Admit fails with a refusal where the machine has no access any more.
	Admit(context.Context, Admission) (Standing, error)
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

// Standing says which of an Admission's ids had been used before.
type Standing struct {
	Repeated bool `json:"repeated,omitempty"` // Use
	Spent    bool `json:"spent,omitempty"`    // Unused
}

// Ledger remembers what was used.
type Ledger interface {
	// Use reports whether this is the first use of id, and remembers it until the given time.
	Use(id string, until time.Time) (bool, error)
	Used(id string) (bool, error)
}

// Against checks the admission's ids in a ledger.
func (a Admission) Against(ledger Ledger) (s Standing, err error) {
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
