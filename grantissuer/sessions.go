package grantissuer

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/grantissuer/doors"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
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

type agent = doors.Agent

func (i *Issuer) checkProof(r *http.Request, token, boundTo string) (grant.Proof, error) {
	proof, err := grant.CheckProof(r, i.URL, token, boundTo, time.Now())
	switch {
	case errors.Is(err, grant.ErrProofClock):
		return proof, refusal.Unauthenticated.Errorf("this machine's clock differs from the gateway's; set it right").With(api.CodeClock)
	case err != nil:
		return proof, refusal.Unauthenticated.Errorf("the gateway at %s refused the machine's proof: %v", i.URL, err)
	}
	return proof, nil
}

// byAnyKey returns the thumbprint of a key that asks to enrol or to retire. Its proof need not be remembered,
// since either works only once.
func (i *Issuer) byAnyKey(r *http.Request) (string, error) {
	if err := i.LimitStranger(r); err != nil {
		return "", err
	}
	proof, err := i.checkProof(r, "", "")
	return proof.Thumbprint, err
}

func (i *Issuer) byKey(r *http.Request) (agent, error) { return i.authenticate(r, "", sessionClaims{}) }

// bySession returns the calling machine, revoked or not, so that refusing it can be audited.
func (i *Issuer) bySession(r *http.Request) (agent, error) {
	var claims sessionClaims
	token, err := grant.TokenOf(r)
	if err == nil {
		err = grant.Parse(token, sessionType, &claims, i.Key)
	}
	if err != nil || claims.Issuer != i.URL || time.Now().Unix() >= claims.Expires {
		return agent{}, refusal.Unauthenticated.Errorf("the session has ended; open a new one").With(api.CodeSession)
	}
	return i.authenticate(r, token, claims)
}

// authenticate writes nothing for a key that is not enrolled.
func (i *Issuer) authenticate(r *http.Request, token string, session sessionClaims) (agent, error) {
	proof, err := i.checkProof(r, token, session.Key.Thumbprint)
	if err != nil {
		return agent{}, err
	}
	machine, err := i.machineByKey(proof.Thumbprint)
	if err == nil {
		err = i.limitMachine(machine)
	}
	if err != nil {
		return agent{}, err
	}
	first, err := i.used.Use(proof.ID, proof.LastUse)
	if err == nil && !first {
		err = refusal.Unauthenticated.Errorf("the gateway at %s refused the machine's proof: %v", i.URL, grant.ErrProofUsed)
	}
	return agent{Machine: machine, Session: session.ID, Thumbprint: proof.Thumbprint}, err
}

// machineByKey also brings the policy up to date with what other replicas have learned of people.
func (i *Issuer) machineByKey(thumbprint string) (api.Machine, error) {
	machine, err := i.store.MachineByKey(thumbprint)
	if errors.Is(err, store.ErrNotFound) {
		return machine, refusal.Unauthenticated.Errorf("the gateway does not know this machine; ask an admin for a token and run `gitgrant enroll --replace`")
	}
	if err != nil {
		return machine, err
	}
	return machine, i.syncPeople()
}

// CheckAccess refuses a machine whose access has ended.
func (i *Issuer) CheckAccess(m api.Machine) error {
	switch {
	case !m.Revoked.IsZero():
		return refusal.Denied.Errorf("machine %s was revoked; ask an admin for a new token and run `gitgrant enroll --replace`", m.ID)
	case hasRunOut(m) && m.Workload == "":
		return refusal.Denied.Errorf("the key of machine %s has run out; %s", m.ID, api.HowToRenew(i.URL, m.ID))
	case hasRunOut(m):
		return refusal.Denied.Errorf("the enrolment of workload %s has run out; run `gitgrant enroll --replace` with a new token from its platform", m.Workload)
	case m.Workload != "" && !slices.ContainsFunc(i.Workloads, func(w *sso.Workload) bool { return w.Name == m.Workload }):
		return refusal.Denied.Errorf("the gateway no longer has the workload %s; ask an admin", m.Workload)
	case i.roster.Load().lapsed[m.User]:
		return refusal.Denied.Errorf("the identity provider no longer vouches for %s; sign in again at %s", m.User, i.URL+api.ConsolePath)
	}
	return nil
}

func hasRunOut(m api.Machine) bool { return !m.Expires.IsZero() && time.Now().After(m.Expires) }

func (i *Issuer) openSession(_ context.Context, a agent, _ jsonhttp.None) (session api.Session, err error) {
	if err := i.CheckAccess(a.Machine); err != nil {
		return session, err
	}
	if time.Since(a.Machine.LastSeen) > 30*time.Second {
		if err := i.store.Write(context.TODO(), func(tx *store.Tx) error { return tx.TouchMachine(a.Machine.ID) }); err != nil {
			return session, err
		}
	}
	for _, upstream := range i.Upstreams {
		session.Hosts = append(session.Hosts, upstream.Origin)
	}
	if a.Machine.Workload == "" {
		session.RenewBy = a.Machine.Expires
	}
	session.Time = time.Now().UTC()
	session.Token, err = i.signer().Sign(sessionType, sessionClaims{
		Issuer: i.URL, ID: uuid.NewString(), Expires: session.Time.Add(sessionLifetime).Unix(), Key: grant.Confirmation{Thumbprint: a.Thumbprint},
	})
	return session, err
}

// admit answers for all endpoints, so that none takes what another has used, or serves a machine whose access has ended.
func (i *Issuer) admit(a review.Admission) (review.Standing, error) {
	if a.Running != "" {
		return review.Standing{}, i.store.StillRunning(a.Running)
	}
	machine, err := i.machineByKey(a.Machine)
	if err != nil {
		return review.Standing{}, err
	}
	if err := i.CheckAccess(machine); err != nil {
		return review.Standing{}, err
	}
	return a.Against(i.used)
}
