package identity

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
)

// saveTimeout bounds the saving of a provider's answer, which goes on during shutdown.
const saveTimeout = 5 * time.Second

// Recheck asks the provider again about those who are due.
func (p *People) Recheck(ctx context.Context) error {
	if p.provider == nil {
		return nil
	}
	due, err := p.store.Read(ctx).DuePeople(200)
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(16)
	for _, person := range due {
		checks.Go(func() error { return p.recheck(ctx, person) })
	}
	return checks.Wait()
}

func (p *People) recheck(ctx context.Context, person store.Person) error {
	// A refresh token may work only once, so one replica takes the turn. It is also the pause before a retry.
	turn, deadline := person, person.Confirmed.Add(p.provider.MaxAge)
	pause := max(min(time.Minute, deadline.Sub(p.now())), sso.Timeout)
	turn.Due = p.now().Add(pause).Truncate(time.Millisecond)
	mine, err := p.saveIfUnchanged(ctx, person, turn, "")
	if err != nil || !mine {
		return err
	}
	next, lapse := p.askProvider(ctx, turn, deadline)

	// The answer may hold the only refresh token that still works.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	_, err = p.saveIfUnchanged(ctx, turn, next, lapse)
	return err
}

// askProvider returns the person as they are to be stored, and the reason if their access ends.
func (p *People) askProvider(ctx context.Context, person store.Person, deadline time.Time) (store.Person, string) {
	id, err := p.provider.Refresh(ctx, person.Subject, person.Refresh)
	switch {
	case err == nil && policy.Fold(id.Name) == person.Name:
		return p.confirmed(id), ""
	case err == nil, errors.Is(err, sso.ErrGone):
		person.Refresh = ""
		return person, "the identity provider no longer vouches for this name"
	case p.now().After(deadline):
		person.Refresh = ""
		return person, "the identity provider has not confirmed it within max_age"
	case errors.Is(err, sso.ErrUnconfirmed):
		person.Due = p.now().Add(min(time.Minute, p.provider.Recheck))
		return person, "the identity provider failed to confirm this name, and will be asked again"
	}
	person.Refresh = cmp.Or(id.Refresh, person.Refresh)
	if deadline.Before(person.Due) || person.Refresh == "" {
		person.Due = deadline
	}
	if person.Refresh != "" {
		p.log.Warn("cannot recheck a person", zap.String("user", person.Name), zap.Error(err))
	}
	return person, ""
}

// saveIfUnchanged saves only while no sign-in and no other replica has come between.
func (p *People) saveIfUnchanged(ctx context.Context, old, next store.Person, lapse string) (bool, error) {
	saved := false
	err := p.store.Write(ctx, func(tx *store.Tx) error {
		stored, err := tx.Person(old.Name)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil || !stored.Due.Equal(old.Due) || !stored.Confirmed.Equal(old.Confirmed) {
			return err
		}
		saved = true
		return p.savePerson(tx, next, lapse)
	})
	return saved, err
}
