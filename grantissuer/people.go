package grantissuer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// roster is the policy with the people of the identity provider in it.
type roster struct {
	version int64
	policy  *policy.Policy
	lapsed  map[string]bool
}

// InForce returns the policy as it applies now.
func (i *Issuer) InForce() *policy.Policy { return i.roster.Load().policy }

// syncPeople costs one small read while nobody's access has changed.
func (i *Issuer) syncPeople() error {
	if i.SSO == nil {
		return nil
	}
	for {
		old := i.roster.Load()
		version, err := i.store.PeopleVersion()
		if err != nil || version == old.version {
			return err
		}
		people, err := i.listPeople(context.Background(), Caller{}, jsonhttp.None{})
		if err != nil {
			return err
		}
		next := &roster{version, i.Policy.WithPeople(people...), map[string]bool{}}
		for _, person := range people {
			next.lapsed[person.Name] = !person.Lapsed.IsZero()
		}
		if i.roster.CompareAndSwap(old, next) {
			return nil
		}
	}
}

// SignInBySSO opens a browser's session for someone whom the provider has just vouched for.
func (i *Issuer) SignInBySSO(id sso.Identity) (session api.Token, _ error) {
	person := i.confirmed(id)
	switch {
	case !policy.ValidUser(person.Name):
		return session, refusal.Denied.Errorf("%.200q cannot be a user's name, which holds only letters, digits and . _ @ + -; ask an admin to choose another user_claim", id.Name)
	case slices.ContainsFunc(i.Workloads, func(w *sso.Workload) bool { return w.User == person.Name }):
		return session, refusal.Denied.Errorf("%s is the user of a workload; ask an admin to rename that", person.Name)
	}
	err := i.store.Write(context.TODO(), func(tx *store.Tx) error {
		known, err := tx.Person(person.Name)
		withPerson := i.Policy.WithPeople(person.Person)
		hasRole := withPerson.HasUser(person.Name)
		switch {
		case errors.Is(err, store.ErrNotFound) && !hasRole:
			return nil
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return err
		case err == nil && known.Subject != person.Subject:
			return refusal.Denied.Errorf("the name %s belongs to another account at the identity provider; an admin can free it with `gitgrantctl people forget`", person.Name)
		}
		if err := savePerson(tx, person, ""); err != nil || !hasRole {
			return err
		}
		session, err = signIn(tx, consoleSession(person.Name), withPerson)
		return err
	})
	if err == nil && session.Secret == "" {
		err = refusal.Denied.Errorf("%s is in no group that has a role here; ask an admin", person.Name)
	}
	return session, err
}

func (i *Issuer) confirmed(id sso.Identity) store.Person {
	now := time.Now().UTC()
	return store.Person{
		Person:  api.Person{Name: policy.Fold(id.Name), Subject: id.Subject, Groups: id.Groups, Confirmed: now},
		Refresh: id.Refresh, Due: now.Add(min(i.SSO.Recheck, i.SSO.MaxAge)),
	}
}

// savePerson records a change of access. With a reason, the person lapses, and is asked about again only
// if they still have a refresh token.
func savePerson(tx *store.Tx, person store.Person, lapse string) error {
	note := "groups: " + safetext.List(person.Groups, 50)
	if lapse != "" {
		person.Lapsed, note = cmp.Or(person.Lapsed, time.Now().UTC()), "access ended: "+lapse
	}
	changed, err := tx.SavePerson(person)
	if err != nil || !changed {
		return err
	}
	if err := tx.Audit(api.Entry{Event: api.EventPerson, User: person.Name, Note: note}); err != nil || lapse == "" {
		return err
	}
	return approval.End(tx, "its user's access ended", func(r api.Request) bool { return r.User == person.Name })
}

// recheckPeople asks the provider again about those who are due.
func (i *Issuer) recheckPeople(ctx context.Context) error {
	if i.SSO == nil {
		return nil
	}
	due, err := i.store.DuePeople(200)
	if err != nil {
		return err
	}
	var checks errgroup.Group
	checks.SetLimit(16)
	for _, person := range due {
		checks.Go(func() error { return i.recheck(ctx, person) })
	}
	return checks.Wait()
}

func (i *Issuer) recheck(ctx context.Context, person store.Person) error {
	// ifUnchanged saves only while no sign-in and no other replica has come between.
	ifUnchanged := func(next store.Person, lapse string) (saved bool, _ error) {
		err := i.store.Write(context.TODO(), func(tx *store.Tx) error {
			stored, err := tx.Person(person.Name)
			if saved = err == nil && stored.Due.Equal(person.Due) && stored.Confirmed.Equal(person.Confirmed); saved {
				return savePerson(tx, next, lapse)
			}
			return nil
		})
		return saved, err
	}
	// A refresh token may work only once, so one replica takes the turn. It is also the pause before a retry.
	turn, deadline := person, person.Confirmed.Add(i.SSO.MaxAge)
	turn.Due = time.Now().Add(max(min(time.Minute, time.Until(deadline)), sso.Timeout)).Truncate(time.Millisecond)
	if mine, err := ifUnchanged(turn, ""); err != nil || !mine {
		return err
	}
	person = turn
	id, err := i.SSO.Refresh(ctx, person.Subject, person.Refresh)
	lapse := ""
	switch {
	case err == nil && policy.Fold(id.Name) == person.Name:
		turn = i.confirmed(id)
	case err == nil, errors.Is(err, sso.ErrGone):
		turn.Refresh, lapse = "", "the identity provider no longer vouches for this name"
	case time.Now().After(deadline):
		turn.Refresh, lapse = "", "the identity provider has not confirmed it within max_age"
	case errors.Is(err, sso.ErrDoubt):
		lapse = "the identity provider failed to confirm this name, and will be asked again"
		turn.Due = time.Now().Add(min(time.Minute, i.SSO.Recheck))
	default:
		if turn.Refresh = cmp.Or(id.Refresh, turn.Refresh); deadline.Before(turn.Due) || turn.Refresh == "" {
			turn.Due = deadline
		}
		if turn.Refresh != "" {
			i.Log.Warn("cannot recheck a person", zap.String("user", person.Name), zap.Error(err))
		}
	}
	_, err = ifUnchanged(turn, lapse)
	return err
}

func (i *Issuer) listPeople(context.Context, Caller, jsonhttp.None) ([]api.Person, error) {
	stored, err := i.store.People()
	people := make([]api.Person, len(stored))
	for n, person := range stored {
		people[n] = person.Person
	}
	return people, err
}
