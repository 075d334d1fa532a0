package grantissuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

const (
	maxInvitation          = 7 * 24 * time.Hour
	defaultMachineLifetime = 30 * 24 * time.Hour
)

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
		return refusal.Invalid.Errorf("a one-time token or link lasts more than nothing and at most %s", maxInvitation)
	}
	voucher := store.Voucher{Purpose: purpose, User: user, Expires: time.Now().Add(req.TTL), NoExpiry: req.NoExpiry}
	return i.store.Write(context.TODO(), func(tx *store.Tx) error {
		if err := tx.AddVoucher(secret, voucher); err != nil {
			return err
		}
		return auditVoucher(tx, voucher, by)
	})
}

func auditVoucher(tx *store.Tx, voucher store.Voucher, by Caller) error {
	note := "to " + string(voucher.Purpose)
	if voucher.NoExpiry {
		note += " with no expiry"
	}
	return tx.Audit(api.Entry{Event: api.EventInvite, User: voucher.User, By: by.String(), Note: note})
}

func (i *Issuer) checkUser(user string) error {
	if !i.InForce().HasUser(user) {
		return refusal.Invalid.Errorf("the policy has no user %q; add `user NAME ROLE` to the Caddyfile and reload it", user)
	}
	return nil
}

// keyExpiry is when a key that is enrolled or renewed now runs out.
func (i *Issuer) keyExpiry() time.Time {
	return time.Now().Add(cmp.Or(i.MachineLifetime, defaultMachineLifetime)).UTC()
}

func (i *Issuer) enroll(ctx context.Context, thumbprint string, req api.EnrollRequest) (api.Machine, error) {
	machine := api.Machine{ID: api.NewID("m-"), Name: shortName(req.Name), Enrolled: time.Now().UTC()}
	token := strings.TrimSpace(req.Token)
	if strings.Count(token, ".") == 2 {
		return i.enrollJob(ctx, machine, thumbprint, token)
	}
	err := i.store.Redeem(api.ForEnrolment, token, func(tx *store.Tx, voucher store.Voucher) error {
		machine.User = voucher.User
		if !voucher.NoExpiry || !req.KeyHidden {
			machine.Expires = i.keyExpiry()
		}
		return addMachine(tx, machine, thumbprint, machine.Name)
	})
	if errors.Is(err, store.ErrNotFound) {
		const wrong = "the enrolment token is wrong, used or expired; ask an admin to run `gitgrantctl enroll USER` again"
		err = refusal.Denied.Errorf(wrong).With(api.CodeNoVoucher)
	}
	return machine, err
}

func (i *Issuer) enrollJob(ctx context.Context, m api.Machine, thumbprint, token string) (api.Machine, error) {
	job, err := sso.Identify(ctx, i.Workloads, token)
	if err != nil {
		return m, refusal.Denied.Errorf("the gateway refused the workload's token: %v", err)
	}
	restored, err := i.store.RestoredAt()
	if err != nil {
		return m, err
	}
	if job.Issued.Before(restored) {
		return m, refusal.Denied.Errorf("the workload's token is older than the gateway's last restore; ask the platform for a new one")
	}
	first, err := i.used.Use("workload "+job.TokenID, job.Expires)
	if err != nil {
		return m, err
	}
	if !first {
		return m, refusal.Denied.Errorf("the workload's token was already used; ask the platform for a new one")
	}
	m.User, m.Workload, m.Expires = job.Workload.User, job.Workload.Name, m.Enrolled.Add(job.Workload.Lifetime)
	note := m.Name + " as workload " + job.Workload.Name + ", subject " + safetext.Cut(job.Subject, 300)
	return m, i.store.Write(context.TODO(), func(tx *store.Tx) error { return addMachine(tx, m, thumbprint, note) })
}

func addMachine(tx *store.Tx, m api.Machine, thumbprint, note string) error {
	if err := tx.AddMachine(m, thumbprint); err != nil {
		return err
	}
	return tx.Audit(api.Entry{Event: api.EventEnroll, User: m.User, Machine: m.ID, Note: note})
}

func shortName(name string) string { return safetext.Cut(safetext.Line(name), 100) }

// ListMachines returns every machine to an admin, and their own to others.
func (i *Issuer) ListMachines(_ context.Context, c Caller, _ jsonhttp.None) ([]api.Machine, error) {
	return i.store.Machines(c.scope())
}

// changeMachine changes a machine that is the caller's own, or anyone's for an admin.
func (i *Issuer) changeMachine(c Caller, id string, change func(*store.Tx, api.Machine) error) (api.Machine, error) {
	var changed api.Machine
	err := i.store.Write(context.TODO(), func(tx *store.Tx) error {
		machine, err := tx.Machine(api.FoldID(id))
		if err != nil {
			return err
		}
		if !c.Admin && machine.User != c.User {
			return store.ErrNotFound
		}
		if err := change(tx, machine); err != nil {
			return err
		}
		changed, err = tx.Machine(machine.ID)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return api.Machine{}, refusal.NotFound.Errorf("no machine has the id %q; `gitgrantctl machines` lists them", id)
	}
	return changed, err
}

// RevokeMachine ends a machine's access and its open requests.
func (i *Issuer) RevokeMachine(_ context.Context, c Caller, id string) (api.Machine, error) {
	return i.changeMachine(c, id, func(tx *store.Tx, m api.Machine) error { return revokeMachine(tx, m, c.String(), "") })
}

func revokeMachine(tx *store.Tx, m api.Machine, by, note string) error {
	if _, err := tx.RevokeMachine(m.ID); err != nil {
		return err
	}
	if err := tx.Audit(api.Entry{Event: api.EventRevoke, User: m.User, Machine: m.ID, By: by, Note: note}); err != nil {
		return err
	}
	return approval.End(tx, "the machine was revoked", func(r api.Request) bool { return r.Machine == m.ID })
}

// retireKey revokes the key that calls it, and returns the zero machine for an unknown one. It is outside the
// machine's rate limit, which the holder of a copied key could otherwise use up.
func (i *Issuer) retireKey(_ context.Context, thumbprint string, _ jsonhttp.None) (api.Machine, error) {
	machine, err := i.store.MachineByKey(thumbprint)
	if errors.Is(err, store.ErrNotFound) {
		return api.Machine{}, nil
	}
	if err == nil && machine.Revoked.IsZero() {
		err = i.store.Write(context.TODO(), func(tx *store.Tx) error { return revokeMachine(tx, machine, "", "its key was replaced") })
	}
	return api.Machine{ID: machine.ID}, err
}

// RenewMachine gives a key a whole lifetime from now, also after it has run out.
func (i *Issuer) RenewMachine(_ context.Context, c Caller, renewal api.Renewal) (api.Machine, error) {
	expires := i.keyExpiry()
	note := "renewed until " + expires.Format(time.RFC3339)
	if renewal.NoExpiry {
		expires, note = time.Time{}, "renewed with no expiry"
	}
	return i.changeMachine(c, renewal.Machine, func(tx *store.Tx, m api.Machine) error {
		switch {
		case renewal.NoExpiry && !c.Admin:
			return refusal.Denied.Errorf("only an admin can let an enrolled key last for ever; renew it without --no-expiry")
		case !m.Revoked.IsZero():
			return refusal.Denied.Errorf("machine %s was revoked, which is final; run `gitgrant enroll --replace` on it", m.ID)
		case m.Workload != "":
			return refusal.Denied.Errorf("machine %s is a workload's, which cannot be renewed; let the job enrol again", m.ID)
		}
		if err := tx.SetMachineExpiry(m.ID, expires); err != nil {
			return err
		}
		return tx.Audit(api.Entry{Event: api.EventEnroll, User: m.User, Machine: m.ID, By: c.String(), Note: note})
	})
}
