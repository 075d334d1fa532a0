package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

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

// People knows who has which roles now: the policy's users, and those whom the identity provider has confirmed.
type People struct {
	store     *store.Store
	now       func() time.Time
	url       string
	policy    *policy.Policy // as configured
	provider  *sso.Provider
	workloads []*sso.Workload
	log       *zap.Logger
	roster    atomic.Pointer[roster]
}

// PeopleConfig says where people come from.
type PeopleConfig struct {
	URL    string // of the gateway
	Policy *policy.Policy
	// SSO is nil where people sign in by link alone.
	SSO       *sso.Provider
	Workloads []*sso.Workload
	Now       func() time.Time
	Log       *zap.Logger
}

// LoadPeople reads the people whom the store knows.
func LoadPeople(ctx context.Context, s *store.Store, config PeopleConfig) (*People, error) {
	p := &People{
		store: s, now: config.Now, url: config.URL, policy: config.Policy,
		provider: config.SSO, workloads: config.Workloads, log: config.Log,
	}
	p.roster.Store(&roster{policy: config.Policy})
	if err := p.Sync(ctx); err != nil {
		return nil, fmt.Errorf("read the people: %w", err)
	}
	return p, nil
}

// InForce returns the policy as it applies now.
func (p *People) InForce() *policy.Policy { return p.roster.Load().policy }

// Sync reads what other replicas have learned of people. It costs one small read while nobody's access has changed.
func (p *People) Sync(ctx context.Context) error {
	if p.provider == nil {
		return nil
	}
	for {
		old := p.roster.Load()
		version, err := p.store.Read(ctx).PeopleVersion()
		if err != nil || version == old.version {
			return err
		}
		people, err := p.List(ctx, Caller{}, jsonhttp.None{})
		if err != nil {
			return err
		}
		next := &roster{version, p.policy.WithPeople(people...), map[string]bool{}}
		for _, person := range people {
			next.lapsed[person.Name] = !person.Lapsed.IsZero()
		}
		if p.roster.CompareAndSwap(old, next) {
			return nil
		}
	}
}

// SignInBySSO opens a browser's session for someone whom the provider has just confirmed.
func (p *People) SignInBySSO(ctx context.Context, id sso.Identity) (api.Token, error) {
	var session api.Token
	person := p.confirmed(id)
	switch {
	case !policy.ValidUser(person.Name):
		return session, refusal.Denied.Errorf("%.200q cannot be a user's name, which holds only letters, digits and "+
			". _ @ + -; ask an admin to choose another user_claim", id.Name)
	case slices.ContainsFunc(p.workloads, func(w *sso.Workload) bool { return w.User == person.Name }):
		return session, refusal.Denied.Errorf("%s is the user of a workload; ask an admin to rename that", person.Name)
	}
	err := p.store.Write(ctx, func(tx *store.Tx) error {
		known, err := tx.Person(person.Name)
		withPerson := p.policy.WithPeople(person.Person)
		hasRole := withPerson.HasUser(person.Name)
		switch {
		case errors.Is(err, store.ErrNotFound) && !hasRole:
			return nil
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return err
		case err == nil && known.Subject != person.Subject:
			return refusal.Denied.Errorf("the name %s belongs to another account at the identity provider; "+
				"an admin can free it with `gitgrantctl people forget`", person.Name)
		}
		if err := p.savePerson(tx, person, ""); err != nil || !hasRole {
			return err
		}
		session, err = signIn(tx, consoleSession(person.Name, p.now()), withPerson, p.now())
		return err
	})
	if err == nil && session.Secret == "" {
		err = refusal.Denied.Errorf("%s is in no group that has a role here; ask an admin", person.Name)
	}
	return session, err
}

func (p *People) confirmed(id sso.Identity) store.Person {
	now := p.now().UTC()
	return store.Person{
		Person:  api.Person{Name: policy.Fold(id.Name), Subject: id.Subject, Groups: id.Groups, Confirmed: now},
		Refresh: id.Refresh, Due: now.Add(min(p.provider.Recheck, p.provider.MaxAge)),
	}
}

// savePerson records a change of access. With a reason, the person lapses, and is asked about again only
// if they still have a refresh token.
func (p *People) savePerson(tx *store.Tx, person store.Person, lapse string) error {
	note := "groups: " + safetext.List(person.Groups, 50)
	if lapse != "" {
		person.Lapsed, note = cmp.Or(person.Lapsed, p.now().UTC()), "access ended: "+lapse
	}
	changed, err := tx.SavePerson(person)
	if err != nil || !changed {
		return err
	}
	err = tx.Audit(api.Entry{Event: api.EventPerson, User: person.Name, Note: note})
	if err != nil || lapse == "" {
		return err
	}
	return approval.End(tx, "its user's access ended", func(r api.Request) bool { return r.User == person.Name })
}

// List returns those who have signed in through the identity provider.
func (p *People) List(ctx context.Context, _ Caller, _ jsonhttp.None) ([]api.Person, error) {
	stored, err := p.store.Read(ctx).People()
	people := make([]api.Person, len(stored))
	for n, person := range stored {
		people[n] = person.Person
	}
	return people, err
}

// CheckUser refuses a name that has no role.
func (p *People) CheckUser(user string) error {
	if !p.InForce().HasUser(user) {
		return refusal.Invalid.Errorf("the policy has no user %q; add `user NAME ROLE` to the Caddyfile and reload it",
			user)
	}
	return nil
}

// CheckAccess refuses a machine whose access has ended.
func (p *People) CheckAccess(m api.Machine) error {
	runOut := !m.Expires.IsZero() && p.now().After(m.Expires)
	isItsWorkload := func(w *sso.Workload) bool { return w.Name == m.Workload }
	switch {
	case !m.Revoked.IsZero():
		return refusal.Denied.Errorf("machine %s was revoked; "+
			"ask an admin for a new token and run `gitgrant enroll --replace`", m.ID)
	case runOut && m.Workload == "":
		return refusal.Denied.Errorf("the key of machine %s has run out; %s", m.ID, api.HowToRenew(p.url, m.ID))
	case runOut:
		return refusal.Denied.Errorf("the enrolment of workload %s has run out; "+
			"run `gitgrant enroll --replace` with a new token from its platform", m.Workload)
	case m.Workload != "" && !slices.ContainsFunc(p.workloads, isItsWorkload):
		return refusal.Denied.Errorf("the gateway no longer has the workload %s; ask an admin", m.Workload)
	case p.roster.Load().lapsed[m.User]:
		return refusal.Denied.Errorf("the identity provider no longer vouches for %s; sign in again at %s",
			m.User, p.url+api.ConsolePath)
	}
	return nil
}
