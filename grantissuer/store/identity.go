package store

import (
	"crypto/ed25519"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/grant"
)

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Signer returns the issuer's signing key, and makes it on first use.
func (tx *Tx) Signer() (grant.Signer, error) {
	signer, err := one(tx.Reader, func(rows *sql.Rows) (s grant.Signer, _ error) {
		var text string
		if err := rows.Scan(&s.KeyID, &text); err != nil {
			return s, err
		}
		seed, err := hex.DecodeString(text)
		if err != nil || len(seed) != ed25519.SeedSize {
			return s, errors.New("the stored signing key is damaged")
		}
		s.Key = ed25519.NewKeyFromSeed(seed)
		return s, nil
	}, `SELECT id, seed FROM signing_keys ORDER BY created LIMIT 1`)
	if !errors.Is(err, ErrNotFound) {
		return signer, err
	}
	signer.KeyID = uuid.NewString()
	if _, signer.Key, err = ed25519.GenerateKey(nil); err != nil {
		return signer, err
	}
	return signer, tx.exec(`INSERT INTO signing_keys (id, seed, created) VALUES ($1, $2, $3)`,
		signer.KeyID, hex.EncodeToString(signer.Key.Seed()), millis(time.Now()))
}

// AddInvitation stores a one-time enrolment token, and drops the expired ones.
func (tx *Tx) AddInvitation(invitation api.Invitation) error {
	if err := tx.exec(`DELETE FROM invitations WHERE expires <= $1`, millis(time.Now())); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO invitations (hash, person, expires) VALUES ($1, $2, $3)`,
		hashOf(invitation.Token), invitation.User, millis(invitation.Expires))
}

// TakeInvitation uses up an enrolment token and returns its user.
func (tx *Tx) TakeInvitation(token string) (string, error) {
	return one(tx.Reader, scanText, `DELETE FROM invitations WHERE hash = $1 AND expires > $2 RETURNING person`, hashOf(token), millis(time.Now()))
}

func scanText(rows *sql.Rows) (text string, _ error) {
	err := rows.Scan(&text)
	return text, err
}

const machineColumns = `id, name, person, enrolled, last_seen, revoked`

func scanMachine(rows *sql.Rows) (m api.Machine, _ error) {
	err := rows.Scan(&m.ID, &m.Name, &m.User, timeColumn{&m.Enrolled}, timeColumn{&m.LastSeen}, timeColumn{&m.Revoked})
	return m, err
}

// AddMachine registers a key.
func (tx *Tx) AddMachine(m api.Machine, thumbprint string) error {
	return tx.exec(`INSERT INTO machines (thumbprint, `+machineColumns+`) VALUES ($1, $2, $3, $4, $5, 0, 0)`,
		thumbprint, m.ID, m.Name, m.User, millis(m.Enrolled))
}

// MachineByKey finds a machine, revoked or not, by its key's thumbprint.
func (r Reader) MachineByKey(thumbprint string) (api.Machine, error) {
	return one(r, scanMachine, `SELECT `+machineColumns+` FROM machines WHERE thumbprint = $1`, thumbprint)
}

// Machines returns every machine, oldest first.
func (r Reader) Machines() ([]api.Machine, error) {
	return all(r, scanMachine, `SELECT `+machineColumns+` FROM machines ORDER BY enrolled, id`)
}

// TouchMachine notes that the machine was seen.
func (tx *Tx) TouchMachine(id string) error {
	return tx.exec(`UPDATE machines SET last_seen = $1 WHERE id = $2`, millis(time.Now()), id)
}

// RevokeMachine ends a machine's access. Revoking it again keeps the first time.
func (tx *Tx) RevokeMachine(id string) (api.Machine, error) {
	return one(tx.Reader, scanMachine, `UPDATE machines SET `+revoke+` RETURNING `+machineColumns, millis(time.Now()), id)
}

const (
	revoke       = `revoked = CASE revoked WHEN 0 THEN $1 ELSE revoked END WHERE id = $2`
	tokenColumns = `id, name, kind, person, created, expires, revoked`
)

func scanToken(rows *sql.Rows) (t api.Token, _ error) {
	err := rows.Scan(&t.ID, &t.Name, &t.Kind, &t.User, timeColumn{&t.Created}, timeColumn{&t.Expires}, timeColumn{&t.Revoked})
	return t, err
}

// AddToken stores a token for gitgrantctl.
func (tx *Tx) AddToken(t api.Token) error {
	return tx.exec(`INSERT INTO tokens (hash, `+tokenColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`,
		hashOf(t.Secret), t.ID, t.Name, string(t.Kind), t.User, millis(t.Created), millis(t.Expires))
}

// LiveToken finds a token that is neither expired nor revoked.
func (r Reader) LiveToken(secret string) (api.Token, error) {
	return one(r, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1 AND revoked = 0 AND (expires = 0 OR expires > $2)`,
		hashOf(secret), millis(time.Now()))
}

// Tokens returns every token, oldest first.
func (r Reader) Tokens() ([]api.Token, error) {
	return all(r, scanToken, `SELECT `+tokenColumns+` FROM tokens ORDER BY created, id`)
}

// RevokeToken ends a token.
func (tx *Tx) RevokeToken(id string) (api.Token, error) {
	return one(tx.Reader, scanToken, `UPDATE tokens SET `+revoke+` RETURNING `+tokenColumns, millis(time.Now()), id)
}
