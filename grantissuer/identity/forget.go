package identity

import (
	"context"
	"errors"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// Forget ends all that a name holds, whether it comes from the identity provider or from a `user` line,
// and even after that line was removed.
func (p *People) Forget(ctx context.Context, admin Caller, typed string) (api.Person, error) {
	name := policy.Fold(typed)
	unknown := refusal.NotFound.Errorf("the gateway knows nobody as %.200q; "+
		"`gitgrantctl people list` and the Caddyfile name them", typed)
	if !policy.ValidUser(name) {
		return api.Person{}, unknown
	}
	traced, err := p.store.Read(ctx).HasTraceOf(name)
	if err != nil {
		return api.Person{}, err
	}
	if !traced && !p.InForce().HasUser(name) {
		return api.Person{}, unknown
	}
	person := api.Person{Name: name}
	err = p.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := tx.Person(name)
		if err == nil {
			person = stored.Person
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
		theirs := func(r api.Request) bool { return r.User == name }
		if err := approval.End(tx, "its user's access ended", theirs); err != nil {
			return err
		}
		const note = "forgotten; machines and tokens revoked"
		entry := api.Entry{Event: api.EventPerson, User: name, By: admin.String(), Note: note}
		if err := tx.Audit(entry); err != nil {
			return err
		}
		return tx.ForgetName(name)
	})
	return person, err
}
