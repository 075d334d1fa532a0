package grantissuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/safetext"
)

const maxInvitation = 7 * 24 * time.Hour

func (i *Issuer) invite(_ context.Context, admin Caller, req api.InviteRequest) (api.Invitation, error) {
	invitation := api.Invitation{Token: "gge_" + rand.Text(), User: policy.Fold(req.User), Gateway: i.URL, Expires: time.Now().Add(req.TTL).UTC()}
	return invitation, i.issueVoucher(admin, api.ForEnrolment, invitation.Token, req)
}

func (i *Issuer) issueVoucher(by Caller, purpose api.Purpose, secret string, req api.InviteRequest) error {
	user := policy.Fold(req.User)
	if err := i.checkUser(user); err != nil {
		return err
	}
	if req.TTL <= 0 || req.TTL > maxInvitation {
		return badRequest("a one-time token or link lasts more than nothing and at most %s", maxInvitation)
	}
	return i.store.Write(func(tx *store.Tx) error {
		if err := tx.AddVoucher(purpose, secret, user, time.Now().Add(req.TTL)); err != nil {
			return err
		}
		return tx.Audit(api.Entry{Event: api.EventInvite, User: user, By: by.String(), Note: "to " + string(purpose)})
	})
}

func (i *Issuer) checkUser(user string) error {
	if !i.InForce().HasUser(user) {
		return badRequest("the policy has no user %q; add `user NAME ROLE` to the Caddyfile and reload it", user)
	}
	return nil
}

func (i *Issuer) enroll(ctx context.Context, thumbprint string, req api.EnrollRequest) (api.Machine, error) {
	machine := api.Machine{ID: newID("m-"), Name: shortName(req.Name), Enrolled: time.Now().UTC()}
	note, token := machine.Name, strings.TrimSpace(req.Token)
	add := func(tx *store.Tx, user string) error {
		machine.User = user
		if err := tx.AddMachine(machine, thumbprint); err != nil {
			return err
		}
		return tx.Audit(api.Entry{Event: api.EventEnroll, User: user, Machine: machine.ID, Note: note})
	}
	if strings.Count(token, ".") != 2 {
		err := i.store.Redeem(api.ForEnrolment, token, add)
		if errors.Is(err, store.ErrNotFound) {
			err = refuse("the enrolment token is wrong, used or expired; ask an admin to run `gitgrantctl enroll USER` again").With(api.CodeNoVoucher)
		}
		return machine, err
	}
	job, err := sso.Identify(ctx, i.Workloads, token)
	if err != nil {
		return machine, refuse("the gateway refused the workload's token: %v", err)
	}
	if first, err := i.used.Use("workload "+job.TokenID, job.Expires); err != nil || !first {
		return machine, cmp.Or(err, error(refuse("the workload's token was already used; ask the platform for a new one")))
	}
	machine.Workload, machine.Expires = job.Workload.Name, machine.Enrolled.Add(job.Workload.Lifetime)
	note += " as workload " + job.Workload.Name + ", subject " + safetext.Cut(job.Subject, 300)
	err = i.store.Write(func(tx *store.Tx) error { return add(tx, job.Workload.User) })
	return machine, err
}

func shortName(name string) string { return safetext.Cut(safetext.Line(name), 100) }

// ListMachines returns every machine to an admin, and their own to others.
func (i *Issuer) ListMachines(_ context.Context, c Caller, _ jsonhttp.None) ([]api.Machine, error) {
	return i.store.Machines(c.scope())
}

// RevokeMachine ends a machine's access and its open requests.
func (i *Issuer) RevokeMachine(_ context.Context, c Caller, id string) (machine api.Machine, _ error) {
	err := i.store.Write(func(tx *store.Tx) (err error) {
		if machine, err = tx.RevokeMachine(foldID(id)); err != nil {
			return err
		}
		if !c.Admin && machine.User != c.User {
			return store.ErrNotFound
		}
		if err := tx.Audit(api.Entry{Event: api.EventRevoke, User: machine.User, Machine: machine.ID, By: c.String()}); err != nil {
			return err
		}
		return withdrawRequests(tx, "the machine was revoked", func(r api.Request) bool { return r.Machine == machine.ID })
	})
	if errors.Is(err, store.ErrNotFound) {
		return api.Machine{}, notFound("no machine has the id %q; `gitgrantctl machines` lists them", id)
	}
	return machine, err
}
