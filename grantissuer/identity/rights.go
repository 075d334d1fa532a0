package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Caller is whoever holds a token for gitgrantctl or the console. A machine's key never makes one.
type Caller struct {
	api.Token
	// Admin says that the caller deals with everybody's things. checkRight says what it may do with them.
	Admin bool
}

// String names the caller in audit records.
func (c Caller) String() string {
	return cmp.Or(c.User, fmt.Sprintf("token %s (%s)", c.Name, c.ID))
}

// inPerson reports whether the credential is one that only the person should hold.
func (c Caller) inPerson() bool { return c.Kind == api.Personal || c.Kind == api.Console }

// Viewer returns the caller as the approvals see them.
func (c Caller) Viewer() approval.Viewer {
	const advice = "; use the console, or run `gitgrantctl login --approve`"
	v := approval.Viewer{User: c.User, Admin: c.Admin}
	switch {
	case c.Kind == api.StoredLogin:
		v.CannotDecide = refusal.Denied.Errorf("a stored login cannot decide a request, since an agent may read " +
			"it" + advice)
	case !c.inPerson():
		v.CannotDecide = refusal.Denied.Errorf("only a person decides a request" + advice)
	}
	return v
}

// Scope returns the one user whose machines and records the caller may see, or "" for everybody's.
func (c Caller) Scope() string {
	if c.Admin {
		return ""
	}
	return c.User
}

// checkRight refuses a kind of credential that cannot exercise a right, whatever the roles of its person.
func (c Caller) checkRight(right api.Right) error {
	switch {
	case c.inPerson(), c.Kind == api.FirstAdmin:
		return nil
	case c.Kind == api.StoredLogin && right.Widens():
		return refusal.Denied.Errorf("a stored login cannot give anyone access, since an agent may read it; " +
			"run `gitgrantctl login --approve`")
	case c.Kind == api.StoredLogin, slices.Contains(c.Rights, right):
		return nil
	}
	return refusal.Denied.Errorf("%s lacks the right `%s`; ask an admin for one made with `--allow %[2]s`", c, right)
}

// checkMayMint keeps a credential that cannot approve from making one that can.
func (c Caller) checkMayMint() error {
	switch {
	case c.inPerson(), c.Kind == api.FirstAdmin:
		return nil
	case c.Kind == api.StoredLogin:
		return refusal.Denied.Errorf("a stored login cannot make tokens or sign-in links, since an agent may read " +
			"it; " +
			"run `gitgrantctl login --approve`")
	}
	return refusal.Denied.Errorf("an automation token cannot make tokens or sign-in links; use an admin's own token")
}

// Authenticate returns the holder of a browser's cookie, or else of a token.
func (t *Tokens) Authenticate(ctx context.Context, secret string, cookie bool) (Caller, error) {
	token, err := t.Store.Read(ctx).LiveToken(secret)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Caller{}, err
	}
	if err != nil || cookie != (token.Kind == api.Console) {
		return Caller{}, t.refuseToken(ctx, secret)
	}
	if err := t.People.Sync(ctx); err != nil {
		return Caller{}, err
	}
	if token.User != "" && !t.People.InForce().HasUser(token.User) {
		return Caller{}, refusal.Unauthenticated.Errorf("the policy no longer has the user %s; "+
			"sign in again, or ask an admin", token.User)
	}
	return Caller{token, token.User == "" || t.People.InForce().IsAdmin(token.User)}, nil
}

func (t *Tokens) refuseToken(ctx context.Context, secret string) error {
	kind, _ := t.Store.Read(ctx).KindOfToken(secret) // it only chooses the advice
	if kind == api.FirstAdmin {
		return refusal.Unauthenticated.Errorf("the first admin token has ended, as it does when an admin signs in; " +
			"use your own login, or run `caddy gitgrant admin-token` on the gateway's host")
	}
	return refusal.Unauthenticated.Errorf("the token is wrong, expired or revoked; " +
		"run `gitgrantctl login`, or ask an admin for a new one")
}

// Guard authenticates the caller of a route, and refuses one whom the route is not for.
type Guard = func(*http.Request) (Caller, error)

// ByToken admits the holder of any token that works.
func (t *Tokens) ByToken(r *http.Request) (Caller, error) {
	return t.Authenticate(r.Context(), jsonhttp.BearerOf(r), false)
}

// ByRight admits admins, and other people too, whom the route must then keep to what is theirs.
func (t *Tokens) ByRight(right api.Right) Guard {
	return func(r *http.Request) (Caller, error) {
		c, err := t.ByToken(r)
		if err != nil {
			return c, err
		}
		return c, c.checkRight(right)
	}
}

// ByMinter admits those who may make a credential that can approve.
func (t *Tokens) ByMinter(r *http.Request) (Caller, error) {
	c, err := t.ByToken(r)
	if err != nil {
		return c, err
	}
	return c, c.checkMayMint()
}

// AdminOnly narrows a guard to admins.
func AdminOnly(admit Guard) Guard {
	return func(r *http.Request) (Caller, error) {
		c, err := admit(r)
		if err == nil && !c.Admin {
			return c, refusal.Denied.Errorf("%s holds no role with `admin`; ask an admin to do this", c)
		}
		return c, err
	}
}

// readRights cleans the rights that were typed for an automation token.
func readRights(typed api.Rights) (api.Rights, error) {
	var rights api.Rights
	for _, word := range typed {
		right := api.Right(api.FoldID(string(word)))
		switch {
		case right == "", slices.Contains(rights, right):
		case slices.Contains(api.AllRights, right):
			rights = append(rights, right)
		default:
			return nil, refusal.Invalid.Errorf("there is no right %.50q; choose among %s", word, api.AllRights)
		}
	}
	if rights == nil {
		return nil, refusal.Invalid.Errorf("an automation token gets only the rights that you name; "+
			"add --allow with some of %s",
			api.AllRights)
	}
	return rights, nil
}
