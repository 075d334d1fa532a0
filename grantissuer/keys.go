package grantissuer

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const (
	// keyLead is how long a new key is published before it signs. The grant format asks for 60 s.
	keyLead     = 65 * time.Second
	keyLifetime = 90 * 24 * time.Hour
)

// keyring is the published keys, as last read.
type keyring struct {
	live   store.Keys
	signer grant.Signer
}

// ensureKey makes the first key, which signs at once.
func (s *State) ensureKey() error {
	err := s.store.Write(context.TODO(), func(tx *store.Tx) error {
		keys, err := tx.Keys()
		if err == nil && len(keys) == 0 {
			_, err = tx.AddKey(time.Now())
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.refreshKeys(context.Background())
}

func (s *State) refreshKeys(context.Context) error {
	keys, err := s.store.Keys()
	if err != nil {
		return err
	}
	if len(keys.Live()) == 0 {
		return errors.New("the store has no signing key")
	}
	s.keyring.Store(&keyring{keys.Live(), keys.Signer()})
	return nil
}

func (s *State) signer() grant.Signer { return s.keyring.Load().signer }

// Key is the jwt.Keyfunc of the issuer's grants and sessions.
func (s *State) Key(token *jwt.Token) (any, error) { return s.keyring.Load().live.Any(token) }

func (s *State) serveJWKS(w http.ResponseWriter, _ *http.Request) {
	var set struct {
		Keys []grant.JWK `json:"keys"`
	}
	for _, key := range s.keyring.Load().live {
		jwk := grant.PublicJWK(key.Public)
		jwk.ID, jwk.Alg, jwk.Use = key.ID, "EdDSA", "sig"
		set.Keys = append(set.Keys, jwk)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "max-age=30")
	_ = json.NewEncoder(w).Encode(set) // a caller that has left needs no answer
}

func (i *Issuer) listKeys(context.Context, Caller, jsonhttp.None) ([]api.SigningKey, error) {
	keys, err := i.store.Keys()
	var list []api.SigningKey
	for _, key := range keys.Live() {
		list = append(list, key.SigningKey)
	}
	return list, err
}

func (i *Issuer) rotateKey(ctx context.Context, admin Caller, _ jsonhttp.None) (api.SigningKey, error) {
	key, err := i.rotate(admin.String(), 0)
	if err != nil {
		return key, err
	}
	return key, i.refreshKeys(ctx)
}

func (i *Issuer) rotateOldKey() error {
	_, err := i.rotate("", keyLifetime)
	return err
}

// rotate adds a key once the newest has signed for some time. Otherwise it returns that one.
func (i *Issuer) rotate(by string, after time.Duration) (key api.SigningKey, _ error) {
	err := i.store.Write(context.TODO(), func(tx *store.Tx) error {
		keys, err := tx.Keys()
		if err != nil {
			return err
		}
		if key = keys[len(keys)-1].SigningKey; time.Since(key.Active) < after {
			return nil
		}
		if key, err = tx.AddKey(time.Now().Add(keyLead)); err != nil {
			return err
		}
		return tx.Audit(api.Entry{Event: api.EventKey, By: by, Note: "published signing key " + key.ID})
	})
	return key, err
}
