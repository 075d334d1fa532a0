package store

import (
	"crypto/ed25519"
	"database/sql"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

// keyGrace is how long a key still verifies after its successor has taken over. It outlasts every grant and session.
const keyGrace = 15 * time.Minute

// Key is a signing key.
type Key struct {
	api.SigningKey
	Public ed25519.PublicKey
	seed   []byte
}

// Keys are all that the issuer has had, oldest first. There is at least one.
type Keys []Key

// Keys returns the signing keys.
func (r Reader) Keys() (Keys, error) {
	keys, err := all(r, func(rows *sql.Rows) (k Key, _ error) {
		var seed, public string
		err := rows.Scan(&k.ID, &seed, &public, timeColumn{&k.Active})
		k.seed, _ = hex.DecodeString(seed)
		if k.Public, _ = hex.DecodeString(public); err == nil && (len(k.Public) != ed25519.PublicKeySize || seed != "" && len(k.seed) != ed25519.SeedSize) {
			err = errors.New("a stored signing key is damaged")
		}
		return k, err
	}, `SELECT id, seed, public, active FROM signing_keys ORDER BY active, id`)
	for i := 1; i < len(keys); i++ {
		keys[i-1].Retires = keys[i].Active.Add(keyGrace)
	}
	return keys, err
}

// AddKey makes a key that signs from the given time.
func (tx *Tx) AddKey(active time.Time) (api.SigningKey, error) {
	key := api.SigningKey{ID: uuid.NewString(), Active: active.UTC()}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return key, err
	}
	return key, tx.exec(`INSERT INTO signing_keys (id, seed, public, active) VALUES ($1, $2, $3, $4)`,
		key.ID, hex.EncodeToString(private.Seed()), hex.EncodeToString(public), millis(active))
}

// Live returns the keys that are published: the one that signs, the one about to, and those just replaced.
func (keys Keys) Live(at time.Time) Keys {
	return slices.DeleteFunc(slices.Clone(keys), func(k Key) bool {
		return len(k.seed) == 0 || !k.Retires.IsZero() && at.After(k.Retires)
	})
}

// Signer returns the key that signs at the given time.
func (keys Keys) Signer(at time.Time) grant.Signer {
	live := keys.Live(at)
	current := live[0]
	for _, k := range live[1:] {
		if !at.Before(k.Active) {
			current = k
		}
	}
	return grant.Signer{KeyID: current.ID, Key: ed25519.NewKeyFromSeed(current.seed)}
}

// Any is a jwt.Keyfunc that accepts each of the keys.
func (keys Keys) Any(token *jwt.Token) (any, error) {
	for _, k := range keys {
		if token.Header["kid"] == k.ID {
			return k.Public, nil
		}
	}
	return nil, ErrNotFound
}
