package store

import "github.com/gitgrant/gitgrant/internal/contract/api"

// formerHolder is what a forgotten person is called where they are still shown. No user can have such a name.
func formerHolder(name string) string { return name + " (forgotten)" }

// HasTraceOf reports whether anything is stored under a name.
func (r Reader) HasTraceOf(name string) (bool, error) {
	found, err := all(r, scanValue[int64], `SELECT 1 WHERE EXISTS (SELECT 1 FROM people WHERE name = $1)
		OR EXISTS (SELECT 1 FROM machines WHERE person = $1) OR EXISTS (SELECT 1 FROM tokens WHERE person = $1)
		OR EXISTS (SELECT 1 FROM audit WHERE person = $1)`, name)
	return len(found) > 0, err
}

// ForgetName frees a name, so that its next holder inherits nothing. Credentials are revoked. Machines, requests,
// votes and counts move to formerHolder. Audit records cannot move, so ForgottenAt says where the name's old ones end.
func (tx *Tx) ForgetName(name string) error {
	last, err := tx.lastHead()
	if err != nil {
		return err
	}
	former := formerHolder(name)
	err = tx.execAll(
		statement(`DELETE FROM people WHERE name = $1`, name),
		statement(`DELETE FROM vouchers WHERE person = $1`, name),
		statement(`UPDATE tokens SET revoked = $1 WHERE person = $2 AND revoked = 0`, tx.now(), name),
		statement(`UPDATE machines SET revoked = $1 WHERE person = $2 AND revoked = 0`, tx.now(), name),
		statement(`UPDATE machines SET person = $1 WHERE person = $2`, former, name),
		statement(`INSERT INTO activity (hour, person, verdict, total)
			SELECT hour, CAST($1 AS TEXT), verdict, total FROM activity WHERE person = $2
			ON CONFLICT (hour, person, verdict) DO UPDATE SET total = activity.total + excluded.total`, former, name),
		statement(`DELETE FROM activity WHERE person = $1`, name),
		statement(`INSERT INTO forgotten (name, seq, written) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET seq = $2, written = $3`, name, last.Seq, tx.now()))
	if err != nil {
		return err
	}
	if err := tx.renameInRequests(name, former); err != nil {
		return err
	}
	return tx.countPeopleChange()
}

// renameInRequests also keeps a retry by the name's next holder from finding a request.
func (tx *Tx) renameInRequests(name, former string) error {
	candidates, err := all(tx.Reader, scanRequest, `SELECT body FROM requests WHERE body LIKE $1`,
		`%"`+name+`"%`)
	if err != nil {
		return err
	}
	for _, request := range candidates {
		for n, vote := range request.Votes {
			if vote.User == name {
				request.Votes[n].User = former
			}
		}
		if request.User == name {
			request.User = former
			if err := tx.RetireRequest(request.ID); err != nil {
				return err
			}
		}
		if err := tx.SaveRequest(request); err != nil {
			return err
		}
	}
	return nil
}

// ForgottenAt returns the last audit record that can be about an earlier holder of a name, or zero.
func (r Reader) ForgottenAt(name string) (int64, error) {
	return one(r, scanValue[int64], `SELECT COALESCE(MAX(seq), 0) FROM forgotten WHERE name = $1`, name)
}

// UsableRequests returns the requests that are open or approved.
func (r Reader) UsableRequests() ([]api.Request, error) {
	return all(r, scanRequest, `SELECT body FROM requests WHERE state IN ('open', 'approved') ORDER BY created`)
}
