package identity

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/review"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

const defaultMachineLifetime = 30 * 24 * time.Hour

// Machines enrols machines' keys, authenticates their calls, and ends their access.
type Machines struct {
	Store  *store.Store
	People *People
	Keys   SigningKeys
	Rates  *Rates
	// Ledger returns the record of the proofs, grants and workloads' tokens that were used.
	Ledger func(context.Context) review.Ledger
	// URL is where machines reach the issuer, and Hosts are the origins of its upstreams.
	URL   string
	Hosts []string
	// Lifetime is how long a key that agents can read lasts before its person must renew it. Zero means 30 days.
	Lifetime time.Duration
	// Rate is how many calls a second one machine may make.
	Rate int
	Now  func() time.Time
}

// LimitLifetimes makes every key that people renew run out within the configured lifetime.
func (ms *Machines) LimitLifetimes(tx *store.Tx) error { return tx.LimitMachines(ms.keyExpiry()) }

// keyExpiry is when a key that is enrolled or renewed now runs out.
func (ms *Machines) keyExpiry() time.Time {
	return ms.Now().Add(cmp.Or(ms.Lifetime, defaultMachineLifetime)).UTC()
}

// Enrol registers a key for a one-time token, a confirmed code or a workload's token.
func (ms *Machines) Enrol(ctx context.Context, thumbprint string, req api.EnrolRequest) (api.Machine, error) {
	machine := api.Machine{ID: api.NewID("m-"), Name: shortName(req.Name), Enrolled: ms.Now().UTC()}
	token := strings.TrimSpace(req.Token)
	if strings.Count(token, ".") == 2 {
		return ms.enrolJob(ctx, machine, thumbprint, token)
	}
	err := ms.Store.Redeem(ctx, api.ForEnrolment, token, func(tx *store.Tx, voucher store.Voucher) error {
		machine.User = voucher.User
		if !voucher.NoExpiry || !req.KeyHidden {
			machine.Expires = ms.keyExpiry()
		}
		return addMachine(tx, machine, thumbprint, machine.Name)
	})
	if errors.Is(err, store.ErrNotFound) {
		const wrong = "the enrolment token is wrong, used or expired; " +
			"ask an admin to run `gitgrantctl enroll USER` again"
		err = refusal.Denied.Errorf(wrong).With(api.CodeNoVoucher)
	}
	return machine, err
}

func (ms *Machines) enrolJob(ctx context.Context, m api.Machine, thumbprint, token string) (api.Machine, error) {
	job, err := sso.Identify(ctx, ms.People.workloads, token)
	if err != nil {
		return m, refusal.Denied.Errorf("the gateway refused the workload's token: %v", err)
	}
	restored, err := ms.Store.Read(ctx).RestoredAt()
	if err != nil {
		return m, err
	}
	if job.Issued.Before(restored) {
		return m, refusal.Denied.Errorf("the workload's token is older than the gateway's last restore; " +
			"ask the platform for a new one")
	}
	first, err := ms.Ledger(ctx).Use("workload "+job.TokenID, job.Expires)
	if err != nil {
		return m, err
	}
	if !first {
		return m, refusal.Denied.Errorf("the workload's token was already used; ask the platform for a new one")
	}
	m.User, m.Workload, m.Expires = job.Workload.User, job.Workload.Name, m.Enrolled.Add(job.Workload.Lifetime)
	note := m.Name + " as workload " + job.Workload.Name + ", subject " + safetext.Cut(job.Subject, 300)
	return m, ms.Store.Write(ctx, func(tx *store.Tx) error { return addMachine(tx, m, thumbprint, note) })
}

func addMachine(tx *store.Tx, m api.Machine, thumbprint, note string) error {
	if err := tx.AddMachine(m, thumbprint); err != nil {
		return err
	}
	return tx.Audit(api.Entry{Event: api.EventEnrol, User: m.User, Machine: m.ID, Note: note})
}

func shortName(name string) string { return safetext.Cut(safetext.Line(name), 100) }

// List returns every machine to an admin, and their own to others.
func (ms *Machines) List(ctx context.Context, c Caller, _ jsonhttp.None) ([]api.Machine, error) {
	return ms.Store.Read(ctx).Machines(c.Scope())
}

// changeMachine changes a machine that is the caller's own, or anyone's for an admin.
func (ms *Machines) changeMachine(
	ctx context.Context, c Caller, id string, change func(*store.Tx, api.Machine) error,
) (api.Machine, error) {
	var changed api.Machine
	err := ms.Store.Write(ctx, func(tx *store.Tx) error {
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

// Revoke ends a machine's access and its open requests.
func (ms *Machines) Revoke(ctx context.Context, c Caller, id string) (api.Machine, error) {
	return ms.changeMachine(ctx, c, id, func(tx *store.Tx, m api.Machine) error {
		return revokeMachine(tx, m, c.String(), "")
	})
}

func revokeMachine(tx *store.Tx, m api.Machine, by, note string) error {
	if _, err := tx.RevokeMachine(m.ID); err != nil {
		return err
	}
	entry := api.Entry{Event: api.EventRevoke, User: m.User, Machine: m.ID, By: by, Note: note}
	if err := tx.Audit(entry); err != nil {
		return err
	}
	return approval.End(tx, "the machine was revoked", func(r api.Request) bool { return r.Machine == m.ID })
}

// RetireKey revokes the key that calls it, and returns the zero machine for an unknown one. It is outside the
// machine's rate limit, which the holder of a copied key could otherwise use up.
func (ms *Machines) RetireKey(ctx context.Context, thumbprint string, _ jsonhttp.None) (api.Machine, error) {
	machine, err := ms.Store.Read(ctx).MachineByKey(thumbprint)
	if errors.Is(err, store.ErrNotFound) {
		return api.Machine{}, nil
	}
	if err == nil && machine.Revoked.IsZero() {
		err = ms.Store.Write(ctx, func(tx *store.Tx) error {
			return revokeMachine(tx, machine, "", "its key was replaced")
		})
	}
	return api.Machine{ID: machine.ID}, err
}

// Renew gives a key a whole lifetime from now, also after it has run out.
func (ms *Machines) Renew(ctx context.Context, c Caller, renewal api.Renewal) (api.Machine, error) {
	expires := ms.keyExpiry()
	note := "renewed until " + expires.Format(time.RFC3339)
	if renewal.NoExpiry {
		expires, note = time.Time{}, "renewed with no expiry"
	}
	return ms.changeMachine(ctx, c, renewal.Machine, func(tx *store.Tx, m api.Machine) error {
		switch {
		case renewal.NoExpiry && !c.Admin:
			return refusal.Denied.Errorf("only an admin can let an enrolled key last for ever; " +
				"renew it without --no-expiry")
		case !m.Revoked.IsZero():
			return refusal.Denied.Errorf("machine %s was revoked, which is final; "+
				"run `gitgrant enroll --replace` on it", m.ID)
		case m.Workload != "":
			return refusal.Denied.Errorf("machine %s is a workload's, which cannot be renewed; let the job enrol again",
				m.ID)
		}
		if err := tx.SetMachineExpiry(m.ID, expires); err != nil {
			return err
		}
		return tx.Audit(api.Entry{Event: api.EventEnrol, User: m.User, Machine: m.ID, By: c.String(), Note: note})
	})
}
