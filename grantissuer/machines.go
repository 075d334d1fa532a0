package grantissuer

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/safetext"
)

const (
	sessionType     = "gitgrant-session+jwt"
	sessionLifetime = 10 * time.Minute
	maxInvitation   = 7 * 24 * time.Hour
)

type sessionClaims struct {
	Issuer  string             `json:"iss"`
	ID      string             `json:"jti"`
	Expires int64              `json:"exp"`
	Key     grant.Confirmation `json:"cnf"`

	grant.Unvalidated `json:"-"`
}

// agent is a machine in a verified session.
type agent struct {
	api.Machine
	session, thumbprint string
}

// byKey returns the thumbprint of whichever key signed the request's proof.
func (i *Issuer) byKey(r *http.Request) (string, error) { return i.checkProof(r, "", "") }

func (i *Issuer) checkProof(r *http.Request, token, boundTo string) (string, error) {
	thumbprint, err := grant.ProofChecker{Origin: i.URL, Seen: i.proofs}.Check(r, token, boundTo, time.Now())
	switch {
	case errors.Is(err, grant.ErrProofClock):
		return "", unauthorized("this machine's clock differs from the gateway's; set it right").With(api.CodeClock)
	case err != nil:
		return "", unauthorized("the gateway at %s refused the machine's proof: %v", i.URL, err)
	}
	return thumbprint, nil
}

// bySession returns the calling machine, revoked or not, so that refusing it can be audited.
func (i *Issuer) bySession(r *http.Request) (agent, error) {
	var claims sessionClaims
	token, err := grant.TokenOf(r)
	if err == nil {
		err = grant.Parse(token, sessionType, &claims, func(*jwt.Token) (any, error) { return i.signer.Key.Public(), nil })
	}
	if err != nil || claims.Issuer != i.URL || time.Now().Unix() >= claims.Expires {
		return agent{}, unauthorized("the session has ended; open a new one").With(api.CodeSession)
	}
	if _, err := i.checkProof(r, token, claims.Key.Thumbprint); err != nil {
		return agent{}, err
	}
	machine, err := machineByKey(i.store.Reader, claims.Key.Thumbprint)
	return agent{machine, claims.ID, claims.Key.Thumbprint}, err
}

func machineByKey(r store.Reader, thumbprint string) (api.Machine, error) {
	machine, err := r.MachineByKey(thumbprint)
	if errors.Is(err, store.ErrNotFound) {
		err = unauthorized("the gateway does not know this machine; ask an admin for a token and run `gitgrant enroll --replace`")
	}
	return machine, err
}

func checkNotRevoked(m api.Machine) error {
	if m.Revoked.IsZero() {
		return nil
	}
	return refuse("machine %s was revoked; ask an admin for a new token and run `gitgrant enroll --replace`", m.ID)
}

func (i *Issuer) invite(_ context.Context, admin caller, req api.InviteRequest) (api.Invitation, error) {
	invitation := api.Invitation{Token: "gge_" + rand.Text(), User: policy.Fold(req.User), Gateway: i.URL, Expires: time.Now().Add(req.TTL).UTC()}
	if err := i.checkUser(invitation.User); err != nil {
		return api.Invitation{}, err
	}
	if req.TTL <= 0 || req.TTL > maxInvitation {
		return api.Invitation{}, badRequest("an enrolment token lasts more than nothing and at most %s", maxInvitation)
	}
	return invitation, i.store.Write(func(tx *store.Tx) error {
		return errors.Join(tx.AddInvitation(invitation), tx.Audit(api.Entry{Event: api.EventInvite, User: invitation.User, By: admin.String()}))
	})
}

func (i *Issuer) checkUser(user string) error {
	if !i.Policy.HasUser(user) {
		return badRequest("the policy has no user %q; add `user NAME ROLE` to the Caddyfile and reload it", user)
	}
	return nil
}

func (i *Issuer) enroll(_ context.Context, thumbprint string, req api.EnrollRequest) (api.Machine, error) {
	machine := api.Machine{ID: newID("m-"), Name: safetext.Cut(safetext.Line(req.Name), 100), Enrolled: time.Now().UTC()}
	err := i.store.Write(func(tx *store.Tx) (err error) {
		if machine.User, err = tx.TakeInvitation(strings.TrimSpace(req.Token)); err != nil {
			return err
		}
		return errors.Join(tx.AddMachine(machine, thumbprint),
			tx.Audit(api.Entry{Event: api.EventEnroll, User: machine.User, Machine: machine.ID, Note: machine.Name}))
	})
	if errors.Is(err, store.ErrNotFound) {
		err = refuse("the enrolment token is wrong, used or expired; ask an admin to run `gitgrantctl enroll USER` again")
	}
	return machine, err
}

func (i *Issuer) openSession(_ context.Context, thumbprint string, _ jsonhttp.None) (session api.Session, _ error) {
	machine, err := machineByKey(i.store.Reader, thumbprint)
	if err != nil {
		return session, err
	}
	if err := checkNotRevoked(machine); err != nil {
		return session, err
	}
	if err := i.store.Write(func(tx *store.Tx) error { return tx.TouchMachine(machine.ID) }); err != nil {
		return session, err
	}
	for _, upstream := range i.Upstreams {
		session.Hosts = append(session.Hosts, upstream.Origin)
	}
	session.Token, err = i.signer.Sign(sessionType, sessionClaims{
		Issuer: i.URL, ID: uuid.NewString(), Expires: time.Now().Add(sessionLifetime).Unix(), Key: grant.Confirmation{Thumbprint: thumbprint},
	})
	return session, err
}

func (i *Issuer) listMachines(context.Context, caller, jsonhttp.None) ([]api.Machine, error) {
	return i.store.Machines()
}

func (i *Issuer) revokeMachine(_ context.Context, admin caller, id string) (machine api.Machine, _ error) {
	err := i.store.Write(func(tx *store.Tx) (err error) {
		if machine, err = tx.RevokeMachine(foldID(id)); err != nil {
			return err
		}
		if err := tx.Audit(api.Entry{Event: api.EventRevoke, User: machine.User, Machine: machine.ID, By: admin.String()}); err != nil {
			return err
		}
		return withdrawRequests(tx, machine)
	})
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("no machine has the id %q; `gitgrantctl machines` lists them", id)
	}
	return machine, err
}
