package identity

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
)

// The first admin token lets in the first admin, and later one who is locked out. Since it makes anyone's sign-in
// link, it ends as soon as an admin signs in, and only the gateway's host can make another.

const firstAdminLifetime = 30 * 24 * time.Hour

// maxSignIns bounds the search of the audit chain for an admin's sign-in.
const maxSignIns = 100_000

// OnHost names, in audit records, whoever runs a command on the gateway's host.
const OnHost = "the gateway's host"

func firstAdminToken(expires time.Time) api.Token {
	return api.Token{Name: "first-admin", Kind: api.FirstAdmin, Expires: expires.UTC()}
}

// SettleFirstAdmin writes the token at a store's very first start. At a later one, it ends a token that has outlived
// an admin's sign-in: one from store format 1, or one whose signed-in user the new policy makes an admin.
func (t *Tokens) SettleFirstAdmin(tx *store.Tx, path string) error {
	started, err := tx.HasRecords()
	if err != nil {
		return err
	}
	if !started {
		return t.writeFirstAdmin(tx, path)
	}
	tokens, err := liveFirstAdmins(tx)
	if err != nil || len(tokens) == 0 {
		return err
	}
	records, err := tx.Records(api.AuditQuery{Event: api.EventToken, Since: tokens[0].Created, Limit: maxSignIns})
	if err != nil {
		return err
	}
	for _, record := range records {
		signedIn := record.By == record.User && strings.HasPrefix(record.Note, "created ")
		if signedIn && t.People.InForce().IsAdmin(record.User) {
			return endFirstAdmin(tx, record.User)
		}
	}
	return nil
}

func (t *Tokens) writeFirstAdmin(tx *store.Tx, path string) error {
	token, err := addToken(tx, firstAdminToken(t.Now().Add(firstAdminLifetime)), "", t.Now())
	if err != nil {
		return err
	}
	t.Log.Info("writing the first admin token", zap.String("path", path))
	return atomicfile.Write(path, []byte(token.Secret+"\n"), 0o600)
}

func liveFirstAdmins(tx *store.Tx) ([]api.Token, error) {
	tokens, err := tx.Tokens()
	other := func(t api.Token) bool { return t.Kind != api.FirstAdmin || !t.Revoked.IsZero() }
	return slices.DeleteFunc(tokens, other), err
}

func endFirstAdmin(tx *store.Tx, by string) error {
	tokens, err := liveFirstAdmins(tx)
	if err != nil {
		return err
	}
	for _, token := range tokens {
		if _, err := tx.RevokeToken(token.ID); err != nil {
			return err
		}
		if err := auditToken(tx, "ended", token, by); err != nil {
			return err
		}
	}
	return nil
}

// signIn gives a person a session or a login. The policy must already hold that person.
func signIn(tx *store.Tx, token api.Token, inForce *policy.Policy, now time.Time) (api.Token, error) {
	token, err := addToken(tx, token, token.User, now)
	if err != nil || !inForce.IsAdmin(token.User) {
		return token, err
	}
	return token, endFirstAdmin(tx, token.User)
}

// NewAdminToken replaces the first admin token. Being able to open the store is the caller's only authority.
func NewAdminToken(ctx context.Context, at store.Location, lifetime time.Duration) (token api.Token, _ error) {
	if lifetime <= 0 || lifetime > firstAdminLifetime {
		return token, errors.New("an admin token lasts more than nothing and at most 30 days")
	}
	s, err := store.OpenUsed(ctx, at)
	if err != nil {
		return token, err
	}
	defer s.Close()
	err = s.Write(ctx, func(tx *store.Tx) (err error) {
		if err := endFirstAdmin(tx, OnHost); err != nil {
			return err
		}
		token, err = addToken(tx, firstAdminToken(s.Now().Add(lifetime)), OnHost, s.Now())
		return err
	})
	return token, err
}
