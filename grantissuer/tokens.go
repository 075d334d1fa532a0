package grantissuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/atomicfile"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
)

const (
	maxTokenLifetime   = 366 * 24 * time.Hour
	firstAdminLifetime = 30 * 24 * time.Hour
)

// Caller is whoever holds a token for gitgrantctl or the console. A machine's key never makes one.
type Caller struct {
	api.Token
	Admin bool
}

// String names the caller in audit records.
func (c Caller) String() string {
	return cmp.Or(c.User, fmt.Sprintf("token %s (%s)", c.Name, c.ID))
}

// inPerson reports whether the credential is one that only the person should hold.
func (c Caller) inPerson() bool { return c.Kind == api.Personal || c.Kind == api.Console }

// scope returns the one user whose machines and records the caller may see, or "" for everybody's.
func (c Caller) scope() string {
	if c.Admin {
		return ""
	}
	return c.User
}

// checkMayMint keeps a credential that an agent may read from making one that can approve.
func (c Caller) checkMayMint() error {
	switch c.Kind {
	case api.Automation:
		return refuse("an automation token cannot make tokens or sign-in links; use a person's token or the first admin token")
	case api.StoredLogin:
		return refuse("a stored login cannot make tokens or sign-in links, since an agent may read it; run `gitgrantctl login --approve`")
	}
	return nil
}

func (i *Issuer) byToken(r *http.Request) (Caller, error) {
	return i.Authenticate(jsonhttp.BearerOf(r), false)
}

// Authenticate returns the holder of a browser's cookie, or else of a token.
func (i *Issuer) Authenticate(secret string, cookie bool) (Caller, error) {
	token, err := i.store.LiveToken(secret)
	if errors.Is(err, store.ErrNotFound) || err == nil && cookie != (token.Kind == api.Console) {
		return Caller{}, unauthorized("the token is wrong, expired or revoked; run `gitgrantctl login`, or ask an admin for a new one")
	}
	if err != nil {
		return Caller{}, err
	}
	if err := i.syncPeople(); err != nil {
		return Caller{}, err
	}
	if token.User != "" && !i.InForce().HasUser(token.User) {
		return Caller{}, unauthorized("the policy no longer has the user %s; sign in again, or ask an admin", token.User)
	}
	return Caller{token, token.User == "" || i.InForce().IsAdmin(token.User)}, nil
}

func (i *Issuer) byAdmin(r *http.Request) (Caller, error) {
	c, err := i.byToken(r)
	if err == nil && !c.Admin {
		err = refuse("%s holds no role with `admin`; ask an admin to do this", c)
	}
	return c, err
}

func (i *Issuer) createToken(_ context.Context, admin Caller, req api.TokenRequest) (api.Token, error) {
	token := api.Token{Kind: api.Automation, User: policy.Fold(req.User), Expires: time.Now().Add(req.TTL).UTC()}
	token.Name = shortName(cmp.Or(req.Name, token.User))
	switch {
	case admin.checkMayMint() != nil:
		return api.Token{}, admin.checkMayMint()
	case token.Name == "":
		return api.Token{}, badRequest("give the token a name, or a user")
	case req.TTL <= 0 || req.TTL > maxTokenLifetime:
		return api.Token{}, badRequest("a token lasts more than nothing and at most a year")
	case token.User != "":
		if err := i.checkUser(token.User); err != nil {
			return api.Token{}, err
		}
		token.Kind = api.Personal
	}
	err := i.store.Write(func(tx *store.Tx) (err error) {
		token, err = addToken(tx, token, admin.String())
		return err
	})
	return token, err
}

func addToken(tx *store.Tx, token api.Token, by string) (api.Token, error) {
	token.ID, token.Secret, token.Created = newID("t-"), "ggt_"+rand.Text(), time.Now().UTC()
	if err := tx.AddToken(token); err != nil {
		return token, err
	}
	return token, auditToken(tx, "created", token, by)
}

func auditToken(tx *store.Tx, verb string, token api.Token, by string) error {
	return tx.Audit(api.Entry{Event: api.EventToken, User: token.User, By: by, Note: fmt.Sprintf("%s %s token %s (%s)", verb, token.Kind, token.Name, token.ID)})
}

func (i *Issuer) listTokens(context.Context, Caller, jsonhttp.None) ([]api.Token, error) {
	return i.store.Tokens()
}

func (i *Issuer) revokeToken(_ context.Context, admin Caller, id string) (token api.Token, _ error) {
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

// ensureFirstAdmin writes an admin token where the store has no live first one: at first
// start, and after that token has expired or was revoked.
func (i *Issuer) ensureFirstAdmin() error {
	path := filepath.Join(i.dir, "admin.token")
	return i.store.Write(func(tx *store.Tx) error {
		tokens, err := tx.Tokens()
		if err != nil {
			return err
		}
		for _, token := range tokens {
			if token.Kind != api.FirstAdmin || !token.Revoked.IsZero() {
				continue
			}
			// An empty file is the operator's request for a new token.
			if content, err := os.ReadFile(path); err != nil || strings.TrimSpace(string(content)) != "" {
				return nil //nolint:nilerr // an operator may well have moved the file away
			}
			if _, err := tx.RevokeToken(token.ID); err != nil {
				return err
			}
		}
		token, err := addToken(tx, api.Token{Name: "first-admin", Kind: api.FirstAdmin, Expires: time.Now().Add(firstAdminLifetime)}, "")
		if err != nil {
			return err
		}
		i.Log.Info("writing the first admin token", zap.String("path", path))
		return atomicfile.Write(path, []byte(token.Secret+"\n"), 0o600)
	})
}
