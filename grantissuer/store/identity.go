package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Voucher is what a one-time secret can be exchanged for.
type Voucher struct {
	Purpose api.Purpose
	User    string
	Expires time.Time
	// NoExpiry is a person's word that agents cannot read the key that will be enrolled.
	NoExpiry bool
}

// AddVoucher stores a secret that can be exchanged once, for one purpose.
func (tx *Tx) AddVoucher(secret string, v Voucher) error { return tx.addVoucher(hashOf(secret), v) }

// AddConfirmation is AddVoucher for the secret whose code a person has typed.
func (tx *Tx) AddConfirmation(code string, v Voucher) error { return tx.addVoucher("code "+code, v) }

func (tx *Tx) addVoucher(hash string, v Voucher) error {
	return tx.exec(`INSERT INTO vouchers (hash, purpose, person, expires, no_expiry) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT DO NOTHING`, hash, string(v.Purpose), v.User, millis(v.Expires), bit(v.NoExpiry))
}

// bit stores a flag in the one type that both databases and a backup agree on.
func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func scanVoucher(rows *sql.Rows) (v Voucher, _ error) {
	err := rows.Scan(&v.Purpose, &v.User, timeColumn{&v.Expires}, &v.NoExpiry)
	return v, err
}

const liveVoucher = ` FROM vouchers WHERE hash IN ($1, $2) AND purpose = $3 AND expires > $4`

func (r Reader) voucherArgs(purpose api.Purpose, secret string) []any {
	return []any{hashOf(secret), "code " + purpose.Code(secret), string(purpose), r.now()}
}

// Redeem uses up a voucher, and runs use for it in the same change.
// A wrong secret costs one read, so strangers cannot hold up the writer.
func (s *Store) Redeem(ctx context.Context, purpose api.Purpose, secret string, use func(*Tx, Voucher) error) error {
	r := s.Read(ctx)
	if _, err := one(r, scanValue[string], `SELECT person`+liveVoucher, r.voucherArgs(purpose, secret)...); err != nil {
		return err
	}
	return s.Write(ctx, func(tx *Tx) error {
		const take = `DELETE` + liveVoucher + ` RETURNING purpose, person, expires, no_expiry`
		voucher, err := one(tx.Reader, scanVoucher, take, tx.voucherArgs(purpose, secret)...)
		if err != nil {
			return err
		}
		return use(tx, voucher)
	})
}

const machineColumns = `id, name, person, workload, enrolled, expires, last_seen, revoked`

func scanMachine(rows *sql.Rows) (m api.Machine, _ error) {
	err := rows.Scan(&m.ID, &m.Name, &m.User, &m.Workload, timeColumn{&m.Enrolled}, timeColumn{&m.Expires}, timeColumn{&m.LastSeen}, timeColumn{&m.Revoked})
	return m, err
}

// AddMachine registers a key.
func (tx *Tx) AddMachine(m api.Machine, thumbprint string) error {
	return tx.exec(`INSERT INTO machines (thumbprint, no_expiry, `+machineColumns+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0, 0)`,
		thumbprint, bit(m.Expires.IsZero()), m.ID, m.Name, m.User, m.Workload, millis(m.Enrolled), millis(m.Expires))
}

// Machine finds a machine, revoked or not, by its id.
func (r Reader) Machine(id string) (api.Machine, error) {
	return one(r, scanMachine, `SELECT `+machineColumns+` FROM machines WHERE id = $1`, id)
}

// SetMachineExpiry sets when a key runs out. The zero time means never.
func (tx *Tx) SetMachineExpiry(id string, expires time.Time) error {
	return tx.exec(`UPDATE machines SET expires = $1, no_expiry = $2 WHERE id = $3`,
		millis(expires), bit(expires.IsZero()), id)
}

// LimitMachines makes every key that people renew run out by the given time. That covers those which format 1
// stored without a lifetime.
func (tx *Tx) LimitMachines(latest time.Time) error {
	return tx.exec(`UPDATE machines SET expires = $1
		WHERE workload = '' AND revoked = 0 AND no_expiry = 0 AND (expires = 0 OR expires > $1)`, millis(latest))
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
	return tx.exec(`UPDATE machines SET last_seen = $1 WHERE id = $2`, tx.now(), id)
}

// RevokeMachine ends a machine's access. Revoking it again keeps the first time.
func (tx *Tx) RevokeMachine(id string) (api.Machine, error) {
	return one(tx.Reader, scanMachine, `UPDATE machines SET `+revoke+` RETURNING `+machineColumns, tx.now(), id)
}

const (
	revoke       = `revoked = CASE revoked WHEN 0 THEN $1 ELSE revoked END WHERE id = $2`
	tokenColumns = `id, name, kind, person, rights, created, expires, revoked`
)

func scanToken(rows *sql.Rows) (t api.Token, _ error) {
	err := rows.Scan(&t.ID, &t.Name, &t.Kind, &t.User, jsonColumn[api.Rights]{&t.Rights},
		timeColumn{&t.Created}, timeColumn{&t.Expires}, timeColumn{&t.Revoked})
	return t, err
}

// AddToken stores a token for gitgrantctl or the console.
func (tx *Tx) AddToken(t api.Token) error {
	rights, err := json.Marshal(t.Rights)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO tokens (hash, `+tokenColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, 0)`,
		hashOf(t.Secret), t.ID, t.Name, string(t.Kind), t.User, string(rights), millis(t.Created), millis(t.Expires))
}

// KindOfToken returns the kind of a token, even one that has ended.
func (r Reader) KindOfToken(secret string) (api.TokenKind, error) {
	kind, err := one(r, scanValue[string], `SELECT kind FROM tokens WHERE hash = $1`, hashOf(secret))
	return api.TokenKind(kind), err
}

// LiveToken finds a token that is neither expired nor revoked.
func (r Reader) LiveToken(secret string) (api.Token, error) {
	return one(r, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE hash = $1 AND revoked = 0 AND expires > $2`,
		hashOf(secret), r.now())
}

// Tokens returns the tokens that have not expired, oldest first.
func (r Reader) Tokens() ([]api.Token, error) {
	return all(r, scanToken, `SELECT `+tokenColumns+` FROM tokens WHERE expires > $1 ORDER BY created, id`, r.now())
}

// RevokeToken ends a token.
func (tx *Tx) RevokeToken(id string) (api.Token, error) {
	return one(tx.Reader, scanToken, `UPDATE tokens SET `+revoke+` RETURNING `+tokenColumns, tx.now(), id)
}
