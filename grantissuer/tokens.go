package grantissuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/safetext"
)

const maxTokenLifetime = 366 * 24 * time.Hour

// caller is whoever holds a token for gitgrantctl. A machine's key never makes one.
type caller struct {
	api.Token
	admin bool
}

// String names the caller in audit records.
func (c caller) String() string {
	if c.Kind == api.Person {
		return c.User
	}
	return fmt.Sprintf("token %s (%s)", c.Name, c.ID)
}

func (i *Issuer) byToken(r *http.Request) (caller, error) {
	token, err := i.store.LiveToken(jsonhttp.BearerOf(r))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return caller{}, unauthorized("the token is wrong, expired or revoked; ask an admin to run `gitgrantctl tokens create`")
	case err != nil:
		return caller{}, err
	case token.Kind == api.Person && !i.Policy.HasUser(token.User):
		return caller{}, unauthorized("the policy no longer has the user %s; ask an admin", token.User)
	}
	return caller{token, token.Kind != api.Person || i.Policy.IsAdmin(token.User)}, nil
}

func (i *Issuer) byAdmin(r *http.Request) (caller, error) {
	c, err := i.byToken(r)
	if err == nil && !c.admin {
		err = refuse("%s holds no role with `admin`; ask an admin to do this", c)
	}
	return c, err
}

func (i *Issuer) createToken(_ context.Context, admin caller, req api.TokenRequest) (api.Token, error) {
	token := api.Token{Kind: api.Automation, User: policy.Fold(req.User), Expires: time.Now().Add(req.TTL).UTC()}
	token.Name = safetext.Cut(safetext.Line(cmp.Or(req.Name, token.User)), 100)
	switch {
	case admin.Kind == api.Automation:
		return api.Token{}, refuse("an automation token cannot make tokens; use a person's token or the first admin token")
	case token.Name == "":
		return api.Token{}, badRequest("give the token a name, or a user")
	case req.TTL <= 0 || req.TTL > maxTokenLifetime:
		return api.Token{}, badRequest("a token lasts more than nothing and at most a year")
	case token.User != "":
		if err := i.checkUser(token.User); err != nil {
			return api.Token{}, err
		}
		token.Kind = api.Person
	}
	err := i.store.Write(func(tx *store.Tx) (err error) {
		token, err = addToken(tx, token, admin.String())
		return err
	})
	return token, err
}

func addToken(tx *store.Tx, token api.Token, by string) (api.Token, error) {
	token.ID, token.Secret, token.Created = newID("t-"), "ggt_"+rand.Text(), time.Now().UTC()
	return token, errors.Join(tx.AddToken(token), auditToken(tx, "created", token, by))
}

func auditToken(tx *store.Tx, verb string, token api.Token, by string) error {
	return tx.Audit(api.Entry{Event: api.EventToken, User: token.User, By: by, Note: fmt.Sprintf("%s %s token %s (%s)", verb, token.Kind, token.Name, token.ID)})
}

func (i *Issuer) listTokens(context.Context, caller, jsonhttp.None) ([]api.Token, error) {
	return i.store.Tokens()
}

func (i *Issuer) revokeToken(_ context.Context, admin caller, id string) (token api.Token, _ error) {
	err := i.store.Write(func(tx *store.Tx) (err error) {
		if token, err = tx.RevokeToken(foldID(id)); err != nil {
			return err
		}
		return auditToken(tx, "revoked", token, admin.String())
	})
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("no token has the id %q; `gitgrantctl tokens list` lists them", id)
	}
	return token, err
}
