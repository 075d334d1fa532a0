package store

import (
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"time"

	"github.com/gitgrant/gitgrant/internal/api"
)

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// AddVoucher stores a secret that can be exchanged once, for one purpose.
func (tx *Tx) AddVoucher(purpose api.Purpose, secret, user string, expires time.Time) error {
	return tx.addVoucher(hashOf(secret), purpose, user, expires)
}

// AddConfirmation is AddVoucher for the secret whose code a person has typed.
func (tx *Tx) AddConfirmation(purpose api.Purpose, code, user string, expires time.Time) error {
	return tx.addVoucher("code "+code, purpose, user, expires)
}

func (tx *Tx) addVoucher(hash string, purpose api.Purpose, user string, expires time.Time) error {
	return tx.exec(`INSERT INTO vouchers (hash, purpose, person, expires) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		hash, string(purpose), user, millis(expires))
}

const liveVoucher = ` FROM vouchers WHERE hash IN ($1, $2) AND purpose = $3 AND expires > $4`

func voucherArgs(purpose api.Purpose, secret string) []any {
	return []any{hashOf(secret), "code " + purpose.Code(secret), string(purpose), now()}
}

// Redeem uses up a voucher, and runs use for its user in the same change.
// A wrong secret costs one read, so strangers cannot hold up the writer.
func (s *Store) Redeem(purpose api.Purpose, secret string, use func(tx *Tx, user string) error) error {
	if _, err := one(s.Reader, scanValue[string], `SELECT person`+liveVoucher, voucherArgs(purpose, secret)...); err != nil {
		return err
	}
	return s.Write(func(tx *Tx) error {
		user, err := one(tx.Reader, scanValue[string], `DELETE`+liveVoucher+` RETURNING person`, voucherArgs(purpose, secret)...)
		if err != nil {
			return err
		}
		return use(tx, user)
	})
}

const machineColumns = `id, name, person, workload, enrolled, expires, last_seen, revoked`

func scanMachine(rows *sql.Rows) (m api.Machine, _ error) {
	err := rows.Scan(&m.ID, &m.Name, &m.User, &m.Workload, timeColumn{&m.Enrolled}, timeColumn{&m.Expires}, timeColumn{&m.LastSeen}, timeColumn{&m.Revoked})
	return m, err
}

// AddMachine registers a key.
func (tx *Tx) AddMachine(m api.Machine, thumbprint string) error {
	return tx.exec(`INSERT INTO machines (thumbprint, `+machineColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, 0, 0)`,
		thumbprint, m.ID, m.Name, m.User, m.Workload, millis(m.Enrolled), millis(m.Expires))
}

// MachineByKey finds a machine, revoked or not, by its key's thumbprint.
func (r Reader) MachineByKey(thumbprint string) (api.Machine, error) {
	return one(r, scanMachine, `SELECT `+machineColumns+` FROM machines WHERE thumbprint = $1`, thumbprint)
}

// Machines returns the machines of one user, or of everybody, oldest first.
func (r Reader) Machines(user string) ([]api.Machine, error) {
	return all(r, scanMachine, `SELECT `+machineColumns+` FROM machines WHERE $1 = '' OR person = $1 ORDER BY enrolled, id`, user)
}

// TouchMachine notes that the machine was seen.
func (tx *Tx) TouchMachine(id string) error {
	return tx.exec(`UPDATE machines SET last_seen = $1 WHERE id = $2`, now(), id)
}

// RevokeMachine ends a machine's access. Revoking it again keeps the first time.
func (tx *Tx) RevokeMachine(id string) (api.Machine, error) {
	return one(tx.Reader, scanMachine, `UPDATE machines SET `+revoke+` RETURNING `+machineColumns, now(), id)
}

const (
	revoke       = `revoked = CASE revoked WHEN 0 THEN $1 ELSE revoked END WHERE id = $2`
	tokenColumns = `id, name, kind, person, created, expires, revoked`
)

func scanToken(rows *sql.Rows) (t api.Token, _ error) {
	err := rows.Scan(&t.ID, &t.Name, &t.Kind, &t.User, timeColumn{&t.Created}, timeColumn{&t.Expires}, timeColumn{&t.Revoked})
	return t, err
}

// AddToken stores a token for gitgrantctl or the console.
func (tx *Tx) AddToken(t api.Token) error {
	return tx.exec(`INSERT INTO tokens (hash, `+tokenColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, 0)`,
		hashOf(t.Secret), t.ID, t.Name, string(t.Kind), t.User, millis(t.Created), millis(t.Expires))
}

// LiveToken finds a token that is neither expired nor revoked.
func (r Reader) LiveToken(secret string) (api.Token, error) {
	return one(r, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1 AND revoked = 0 AND expires > $2`, hashOf(secret), now())
}

// Tokens returns the tokens that have not expired, oldest first.
func (r Reader) Tokens() ([]api.Token, error) {
	return all(r, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE expires > $1 ORDER BY created, id`, now())
}

// RevokeToken ends a token.
func (tx *Tx) RevokeToken(id string) (api.Token, error) {
	return one(tx.Reader, scanToken, `UPDATE tokens SET `+revoke+` RETURNING `+tokenColumns, now(), id)
}
