package identity

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const maxTokenLifetime = 366 * 24 * time.Hour

// Tokens makes, checks and ends the credentials of people and automation, and the one-time secrets that lead to them.
type Tokens struct {
	Store  *store.Store
	People *People
	URL    string // of the gateway
	Now    func() time.Time
	Log    *zap.Logger
}

// Create makes a person's token, or one for automation.
func (t *Tokens) Create(ctx context.Context, admin Caller, req api.TokenRequest) (api.Token, error) {
	token := api.Token{Kind: api.Automation, User: policy.Fold(req.User), Expires: t.Now().Add(req.TTL).UTC()}
	token.Name = shortName(cmp.Or(req.Name, token.User))
	switch {
	case token.Name == "":
		return api.Token{}, refusal.Invalid.Errorf("give the token a name, or a user")
	case req.TTL <= 0 || req.TTL > maxTokenLifetime:
		return api.Token{}, refusal.Invalid.Errorf("a token lasts more than nothing and at most a year")
	case token.User != "" && len(req.Rights) > 0:
		return api.Token{}, refusal.Invalid.Errorf("a person's token carries their roles; " +
			"leave out --allow, or else --user")
	case token.User != "":
		if err := t.People.CheckUser(token.User); err != nil {
			return api.Token{}, err
		}
		token.Kind = api.Personal
	default:
		rights, err := readRights(req.Rights)
		if err != nil {
			return api.Token{}, err
		}
		token.Rights = rights
	}
	err := t.Store.Write(ctx, func(tx *store.Tx) (err error) {
		token, err = addToken(tx, token, admin.String(), t.Now())
		return err
	})
	return token, err
}

func addToken(tx *store.Tx, token api.Token, by string, now time.Time) (api.Token, error) {
	token.ID, token.Secret, token.Created = api.NewID("t-"), "ggt_"+rand.Text(), now.UTC()
	if err := tx.AddToken(token); err != nil {
		return token, err
	}
	return token, auditToken(tx, "created", token, by)
}

func auditToken(tx *store.Tx, verb string, token api.Token, by string) error {
	note := fmt.Sprintf("%s %s token %s (%s)", verb, token.Kind, token.Name, token.ID)
	if len(token.Rights) > 0 {
		note += " with rights " + token.Rights.String()
	}
	return tx.Audit(api.Entry{Event: api.EventToken, User: token.User, By: by, Note: note})
}

// List returns the tokens that have not expired.
func (t *Tokens) List(ctx context.Context, _ Caller, _ jsonhttp.None) ([]api.Token, error) {
	return t.Store.Read(ctx).Tokens()
}

// Revoke ends a token.
func (t *Tokens) Revoke(ctx context.Context, admin Caller, id string) (token api.Token, _ error) {
	err := t.Store.Write(ctx, func(tx *store.Tx) (err error) {
		token, err = tx.RevokeToken(api.FoldID(id))
		if err != nil {
			return err
		}
		return auditToken(tx, "revoked", token, admin.String())
	})
	if errors.Is(err, store.ErrNotFound) {
		err = refusal.NotFound.Errorf("no token has the id %q; `gitgrantctl tokens list` lists them", id)
	}
	return token, err
}
