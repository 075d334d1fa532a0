package identity

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/grantissuer/doors"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const (
	sessionType     = "gitgrant-session+jwt"
	sessionLifetime = 10 * time.Minute
)

type sessionClaims struct {
	Issuer  string             `json:"iss"`
	ID      string             `json:"jti"`
	Expires int64              `json:"exp"`
	Key     grant.Confirmation `json:"cnf"`

	grant.Unvalidated `json:"-"`
}

// SigningKeys sign sessions and verify them.
type SigningKeys interface {
	Signer() grant.Signer
	Key(*jwt.Token) (any, error)
}

func (ms *Machines) checkProof(r *http.Request, token, boundTo string) (grant.Proof, error) {
	proof, err := grant.CheckProof(r, ms.URL, token, boundTo, ms.Now())
	switch {
	case errors.Is(err, grant.ErrProofClock):
		return proof, refusal.Unauthenticated.Errorf("this machine's clock differs from the gateway's; " +
			"set it right").With(api.CodeClock)
	case err != nil:
		return proof, refusal.Unauthenticated.Errorf("the gateway at %s refused the machine's proof: %v", ms.URL, err)
	}
	return proof, nil
}

// ByAnyKey returns the thumbprint of a key that asks to enrol or to retire. Its proof need not be remembered,
// since either works only once.
func (ms *Machines) ByAnyKey(r *http.Request) (string, error) {
	if err := ms.Rates.LimitStranger(r); err != nil {
		return "", err
	}
	proof, err := ms.checkProof(r, "", "")
	return proof.Thumbprint, err
}

// ByKey returns the machine that signed a call, which needs no session.
func (ms *Machines) ByKey(r *http.Request) (doors.Agent, error) {
	return ms.authenticate(r, "", sessionClaims{})
}

// BySession returns the calling machine, revoked or not, so that refusing it can be audited.
func (ms *Machines) BySession(r *http.Request) (doors.Agent, error) {
	var claims sessionClaims
	token, err := grant.TokenOf(r)
	if err == nil {
		err = grant.Parse(token, sessionType, &claims, ms.Keys.Key)
	}
	if err != nil || claims.Issuer != ms.URL || ms.Now().Unix() >= claims.Expires {
		return doors.Agent{}, refusal.Unauthenticated.Errorf("the session has ended; " +
			"open a new one").With(api.CodeSession)
	}
	return ms.authenticate(r, token, claims)
}

// authenticate writes nothing for a key that is not enrolled.
func (ms *Machines) authenticate(r *http.Request, token string, session sessionClaims) (doors.Agent, error) {
	proof, err := ms.checkProof(r, token, session.Key.Thumbprint)
	if err != nil {
		return doors.Agent{}, err
	}
	machine, err := ms.Find(r.Context(), proof.Thumbprint)
	if err == nil {
		err = ms.limitMachine(r.Context(), machine)
	}
	if err != nil {
		return doors.Agent{}, err
	}
	first, err := ms.Ledger(r.Context()).Use(proof.ID, proof.LastUse)
	if err == nil && !first {
		err = refusal.Unauthenticated.Errorf("the gateway at %s refused the machine's proof: %v",
			ms.URL, grant.ErrProofUsed)
	}
	return doors.Agent{Machine: machine, Session: session.ID, Thumbprint: proof.Thumbprint}, err
}

// Find returns the machine with that key. It also brings the policy up to date with what other replicas
// have learned of people.
func (ms *Machines) Find(ctx context.Context, thumbprint string) (api.Machine, error) {
	machine, err := ms.Store.Read(ctx).MachineByKey(thumbprint)
	if errors.Is(err, store.ErrNotFound) {
		return machine, refusal.Unauthenticated.Errorf("the gateway does not know this machine; " +
			"ask an admin for a token and run `gitgrant enroll --replace`")
	}
	if err != nil {
		return machine, err
	}
	return machine, ms.People.Sync(ctx)
}

// OpenSession gives a machine the token that its other calls carry.
func (ms *Machines) OpenSession(ctx context.Context, a doors.Agent, _ jsonhttp.None) (session api.Session, err error) {
	if err := ms.People.CheckAccess(a.Machine); err != nil {
		return session, err
	}
	if ms.Now().Sub(a.Machine.LastSeen) > 30*time.Second {
		touch := func(tx *store.Tx) error { return tx.TouchMachine(a.Machine.ID) }
		if err := ms.Store.Write(ctx, touch); err != nil {
			return session, err
		}
	}
	session.Hosts = ms.Hosts
	if a.Machine.Workload == "" {
		session.RenewBy = a.Machine.Expires
	}
	session.Time = ms.Now().UTC()
	session.Token, err = ms.Keys.Signer().Sign(sessionType, sessionClaims{
		Issuer: ms.URL, ID: uuid.NewString(), Expires: session.Time.Add(sessionLifetime).Unix(),
		Key: grant.Confirmation{Thumbprint: a.Thumbprint},
	})
	return session, err
}

// Admit answers for all endpoints, so that none takes what another has used, or serves a machine without access.
func (ms *Machines) Admit(ctx context.Context, a review.Admission) (review.Reuse, error) {
	if a.Running != "" {
		return review.Reuse{}, ms.Store.Read(ctx).StillRunning(a.Running)
	}
	machine, err := ms.Find(ctx, a.Machine)
	if err != nil {
		return review.Reuse{}, err
	}
	if err := ms.People.CheckAccess(machine); err != nil {
		return review.Reuse{}, err
	}
	return a.Against(ms.Ledger(ctx))
}
