package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// AddRequest opens a request that retries find by key.
func (tx *Tx) AddRequest(request api.Request, key string, details []review.Detail) error {
	body, err := json.Marshal(convert(maskedDetails(details), storeDetail))
	if err != nil {
		return err
	}
	if err := tx.exec(`INSERT INTO requests (id, live_key, machine, created, state, expires, body) VALUES ($1, $2, $3, $4, '', 0, '')`,
		request.ID, key, request.Machine, millis(request.Created)); err != nil {
		return err
	}
	if err := tx.SaveRequest(request); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO request_details (id, body) VALUES ($1, $2)`, request.ID, string(body))
}

// SaveRequest stores a changed request.
func (tx *Tx) SaveRequest(request api.Request) error {
	body, err := json.Marshal(storeRequest(maskedRequest(request)))
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE requests SET state = $1, expires = $2, body = $3 WHERE id = $4`,
		string(request.State), millis(request.Expires), string(body), request.ID)
}

// RetireRequest makes the next retry open a new request.
func (tx *Tx) RetireRequest(id string) error {
	return tx.exec(`UPDATE requests SET live_key = NULL WHERE id = $1`, id)
}

// Request finds a request by id.
func (r Reader) Request(id string) (api.Request, error) {
	return one(r, scanRequest, `SELECT body FROM requests WHERE id = $1`, id)
}

// RequestIsOpen is the cheap question that a waiting push keeps asking.
func (r Reader) RequestIsOpen(id string, at time.Time) (bool, error) {
	const query = `SELECT id FROM requests WHERE id = $1 AND state = 'open' AND expires > $2`
	ids, err := all(r, scanValue[string], query, id, millis(at))
	return len(ids) > 0, err
}

// LiveRequest finds the request that a retry joins.
func (r Reader) LiveRequest(key string) (api.Request, error) {
	return one(r, scanRequest, `SELECT body FROM requests WHERE live_key = $1`, key)
}

// RequestDetails returns what approvers see of a push.
func (r Reader) RequestDetails(id string) ([]review.Detail, error) {
	stored, err := one(r, scanJSON[[]storedDetail], `SELECT body FROM request_details WHERE id = $1`, id)
	return convert(stored, storedDetail.load), err
}

// OpenRequests returns the requests that wait for people, oldest first.
func (r Reader) OpenRequests(at time.Time) ([]api.Request, error) {
	const query = `SELECT body FROM requests WHERE state = 'open' AND expires > $1 ORDER BY created`
	return all(r, scanRequest, query, millis(at))
}

// errEnough ends a scan of rows early.
var errEnough = errors.New("enough rows")

// LatestRequests returns the newest requests that are wanted, in any state, newest first.
func (r Reader) LatestRequests(limit int, wanted func(api.Request) bool) ([]api.Request, error) {
	requests := []api.Request{}
	err := r.each(`SELECT body FROM requests ORDER BY created DESC`, func(rows *sql.Rows) error {
		if len(requests) >= limit {
			return errEnough
		}
		request, err := scanRequest(rows)
		if err == nil && wanted(request) {
			requests = append(requests, request)
		}
		return err
	})
	if errors.Is(err, errEnough) {
		return requests, nil
	}
	return requests, err
}

// OverdueRequests returns the open or approved requests whose time has run out.
func (r Reader) OverdueRequests(at time.Time) ([]api.Request, error) {
	const query = `SELECT body FROM requests WHERE state IN ('open', 'approved') AND expires <= $1`
	return all(r, scanRequest, query, millis(at))
}

// CountOpenRequests counts those of one machine, or of all.
func (r Reader) CountOpenRequests(machine string, at time.Time) (int64, error) {
	const query = `SELECT COUNT(*) FROM requests WHERE state = 'open' AND expires > $1 AND ($2 = '' OR machine = $2)`
	return one(r, scanValue[int64], query, millis(at), machine)
}
