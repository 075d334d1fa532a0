// Package keys holds the keys that sign grants and sessions, and rotates them.
//
// The keys live in the store, and each replica reads them again every second. A new key is published for longer than a
// minute before it signs, so every verifier has it by then. The key that it replaces goes on verifying until all that
// it signed has run out. So no replica has to be told of a rotation, and no request fails during one.
package keys

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

const (
	// lead is how long a new key is published before it signs. The grant format asks for 60 s.
	lead     = 65 * time.Second
	lifetime = 90 * 24 * time.Hour
)

// Ring is one replica's view of the keys.
type Ring struct {
	store    *store.Store
	now      func() time.Time
	lastRead atomic.Pointer[published]
}

type published struct {
	keys   store.Keys
	signer grant.Signer
}

// Open reads the keys. In a new store it makes the first, which signs at once.
func Open(ctx context.Context, s *store.Store, now func() time.Time) (*Ring, error) {
	err := s.Write(ctx, func(tx *store.Tx) error {
		keys, err := tx.Keys()
		if err == nil && len(keys) == 0 {
			_, err = tx.AddKey(now())
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make the first signing key: %w", err)
	}
	r := &Ring{store: s, now: now}
	if err := r.Refresh(ctx); err != nil {
		return nil, fmt.Errorf("read the signing keys: %w", err)
	}
	return r, nil
}

// Refresh reads the keys again, and picks the one that signs.
func (r *Ring) Refresh(ctx context.Context) error {
	keys, err := r.store.Read(ctx).Keys()
	if err != nil {
		return err
	}
	now := r.now()
	live := keys.Live(now)
	if len(live) == 0 {
		return errors.New("the store has no signing key")
	}
	r.lastRead.Store(&published{keys: live, signer: keys.Signer(now)})
	return nil
}

// Signer returns the key that signs.
func (r *Ring) Signer() grant.Signer { return r.lastRead.Load().signer }

// Key is the jwt.Keyfunc of the issuer's grants and sessions.
func (r *Ring) Key(token *jwt.Token) (any, error) { return r.lastRead.Load().keys.Any(token) }

// ServeJWKS publishes the keys.
func (r *Ring) ServeJWKS(w http.ResponseWriter, _ *http.Request) {
	var set struct {
		Keys []grant.JWK `json:"keys"`
	}
	for _, key := range r.lastRead.Load().keys {
		jwk := grant.PublicJWK(key.Public)
		jwk.ID, jwk.Alg, jwk.Use = key.ID, "EdDSA", "sig"
		set.Keys = append(set.Keys, jwk)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "max-age=30")
	_ = json.NewEncoder(w).Encode(set) // a caller that has left needs no answer
}

// List returns the published keys, oldest first.
func (r *Ring) List(ctx context.Context) ([]api.SigningKey, error) {
	keys, err := r.store.Read(ctx).Keys()
	var list []api.SigningKey
	for _, key := range keys.Live(r.now()) {
		list = append(list, key.SigningKey)
	}
	return list, err
}

// Rotate publishes a new key. While one is still waiting to sign, it returns that one.
func (r *Ring) Rotate(ctx context.Context, by string) (api.SigningKey, error) {
	key, err := r.rotateAfter(ctx, 0, by)
	if err != nil {
		return key, err
	}
	return key, r.Refresh(ctx)
}

// RotateIfOld publishes a new key once the newest has signed for its lifetime.
func (r *Ring) RotateIfOld(ctx context.Context) error {
	_, err := r.rotateAfter(ctx, lifetime, "")
	return err
}

// rotateAfter adds a key if the newest has signed for the given time. It returns the newest.
func (r *Ring) rotateAfter(ctx context.Context, age time.Duration, by string) (api.SigningKey, error) {
	var newest api.SigningKey
	err := r.store.Write(ctx, func(tx *store.Tx) error {
		keys, err := tx.Keys()
		if err != nil {
			return err
		}
		newest = keys[len(keys)-1].SigningKey
		if r.now().Sub(newest.Active) < age {
			return nil
		}
		newest, err = tx.AddKey(r.now().Add(lead))
		if err != nil {
			return err
		}
		return tx.Audit(api.Entry{Event: api.EventKey, By: by, Note: "published signing key " + newest.ID})
	})
	return newest, err
}
