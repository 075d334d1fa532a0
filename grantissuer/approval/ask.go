package approval

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Question is the held part of an action, or an action that has waited.
type Question struct {
	// Record describes what is held, and becomes the record of the hold.
	Record api.Entry
	Text   policy.Text
	// Terms have no needs where nothing is held any more.
	Terms       policy.Terms
	MachineName string
	// PolicyDigest names the policy that set the terms.
	PolicyDigest string
	// Covers, where set, stands for the updates in what an approval covers. A merge has one, since its base may move.
	Covers  string
	Details []review.Detail
	// Waited is the request that the asker has waited for, if any.
	Waited string
}

// Answer is where a Question stands. With none of Hold, Refusal and NeedsDetails, it may go ahead.
type Answer struct {
	Request string
	Hold    *review.Hold
	Refusal string
	// AlsoRefused are the updates of the request that was waited for, which may be more than the question's.
	AlsoRefused []api.UpdateEntry
	// NeedsDetails means that a request cannot open before its updates are described.
	NeedsDetails bool
}

// Ask joins or opens the request for a question. All but a fetch use up their approval here.
// What has waited for a request that was denied or ran out is refused, whatever the policy says by now.
func (d *Desk) Ask(tx *store.Tx, q Question) (Answer, error) {
	waited, err := d.waitedFor(tx, q)
	if err != nil {
		return Answer{}, err
	}
	if waited != nil && endedAs(*waited) != "" {
		answer := Answer{Request: waited.ID, Refusal: endedAs(*waited), AlsoRefused: waited.Updates}
		return answer, tx.RetireRequest(waited.ID)
	}
	var answer Answer
	if len(q.Terms.Needs) > 0 {
		if answer, err = d.joinOrOpen(tx, q); err != nil {
			return Answer{}, err
		}
	}
	if waited == nil || answer.NeedsDetails || answer.Request == waited.ID {
		return answer, nil
	}
	// Nobody needs that request any more. It is read again, since opening another may have ended it.
	waited, err = d.waitedFor(tx, q)
	if err != nil || waited.State != api.Open {
		return answer, err
	}
	return answer, apply(tx, waited, supersede, "", "what waited for it was decided anew")
}

// waitedFor returns the request that a question has waited for, or nil. Only its own user can name one.
func (d *Desk) waitedFor(tx *store.Tx, q Question) (*api.Request, error) {
	if q.Waited == "" {
		return nil, nil
	}
	request, err := tx.Request(q.Waited)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read request %s: %w", q.Waited, err)
	case request.User != q.Record.User || request.Op != q.Record.Op:
		return nil, nil
	}
	return &request, d.expireIfDue(tx, &request)
}

func (d *Desk) joinOrOpen(tx *store.Tx, q Question) (Answer, error) {
	request, err := tx.LiveRequest(q.key())
	if errors.Is(err, store.ErrNotFound) {
		return d.open(tx, q)
	}
	if err != nil {
		return Answer{}, fmt.Errorf("look for an earlier request: %w", err)
	}
	if err := d.expireIfDue(tx, &request); err != nil {
		return Answer{}, err
	}
	approved := request.State == api.Approved && d.Policy().Satisfied(q.Terms.Needs, request.User, request.Votes)
	switch {
	case request.State == api.Denied: // while nobody was waiting, so this retry is the first to hear
		return Answer{Request: request.ID, Refusal: endedAs(request)}, tx.RetireRequest(request.ID)
	case request.State == api.Open && slices.EqualFunc(request.Needs, q.Terms.Needs, sameNeed):
		return q.pending(request), nil
	case approved && request.Op == grant.Fetch:
		return Answer{Request: request.ID}, nil
	case approved:
		return Answer{Request: request.ID}, apply(tx, &request, use, "", "")
	case request.State != api.Expired:
		if err := apply(tx, &request, supersede, "", "the policy changed"); err != nil {
			return Answer{}, err
		}
	}
	return d.open(tx, q)
}

func sameNeed(a, b api.Need) bool {
	return a.Count == b.Count && slices.Equal(a.Approvers, b.Approvers)
}

func (d *Desk) open(tx *store.Tx, q Question) (Answer, error) {
	now, e := d.Now().UTC(), q.Record
	open, err := tx.CountOpenRequests(e.Machine, now)
	if err != nil {
		return Answer{}, fmt.Errorf("count the open requests: %w", err)
	}
	if open >= int64(d.MaxOpen) {
		const format = "this machine already has %d open requests, which is the limit; wait until some are decided"
		return Answer{Refusal: fmt.Sprintf(format, open)}, nil
	}
	details, described := q.details()
	if !described {
		return Answer{NeedsDetails: true}, nil
	}
	request := api.Request{
		ID: api.NewID("r-"), State: api.Open, Op: e.Op, Tool: e.Tool, Text: q.Text.Shown, Updates: e.Updates,
		User: e.User, Machine: e.Machine, Host: q.MachineName, Harness: e.Harness,
		Upstream: e.Upstream, Repo: e.Repo, RepoID: e.RepoID,
		Needs: q.Terms.Needs, Message: q.Terms.Message,
		Created: now, Expires: now.Add(q.Terms.Timeout), ValidFor: q.Terms.ValidFor,
	}
	if err := tx.AddRequest(request, q.key(), details); err != nil {
		return Answer{}, fmt.Errorf("store the request: %w", err)
	}
	e.Event, e.Request = api.EventHold, request.ID
	if err := tx.Audit(e); err != nil {
		return Answer{}, fmt.Errorf("record the hold: %w", err)
	}
	return q.pending(request), tx.AddNotice(request)
}

func (q Question) updates() (updates []gitwire.Update) {
	for _, entry := range q.Record.Updates {
		updates = append(updates, entry.Update)
	}
	return updates
}

// details returns those of the question's updates, and whether each has one.
func (q Question) details() (details []review.Detail, all bool) {
	described := map[gitwire.Update]review.Detail{}
	for _, detail := range q.Details {
		described[detail.Update] = detail
	}
	for _, u := range q.updates() {
		detail, ok := described[u]
		if !ok {
			return nil, false
		}
		details = append(details, detail)
	}
	return details, true
}

// key is exactly what an approval covers. Stored requests are found by it, so its form must not change.
func (q Question) key() string {
	e, updates := q.Record, grant.Digest(q.updates())
	if q.Covers != "" {
		updates = fmt.Sprintf("%x", sha256.Sum256([]byte(q.Covers)))
	}
	text := sha256.Sum256([]byte(q.Text.Exact))
	return fmt.Sprintf("%s %s %s %s %s %s %x", e.User, e.Upstream, e.RepoID, e.Op, e.Tool, updates, text)
}

// pending is the answer while a request is open: a ticket refuses for now, and a hold waits.
func (q Question) pending(request api.Request) Answer {
	if !q.Terms.Ticket {
		return Answer{Request: request.ID, Hold: &review.Hold{
			Request: request.ID, Watch: watch(request.ID, q.PolicyDigest), Subject: request.Subject(),
			Needs: request.Needs.String(), Message: request.Message, Expires: request.Expires,
		}}
	}
	reason := fmt.Sprintf("request %s needs approval by %s; run the same %s again once it is approved",
		request.ID, request.Needs, request.Verb())
	if request.Message != "" {
		reason += " (" + request.Message + ")"
	}
	return Answer{Request: request.ID, Refusal: reason}
}

// endedAs words the end of a request for whoever waited on it. It is empty where they should ask again.
func endedAs(r api.Request) string {
	switch r.State {
	case api.Denied:
		vote := r.Votes[len(r.Votes)-1]
		if vote.Comment == "" {
			return fmt.Sprintf("%s denied request %s; ask them what to change", vote.User, r.ID)
		}
		return fmt.Sprintf("%s denied request %s: %s", vote.User, r.ID, safetext.Cut(vote.Comment, maxComment))
	case api.Expired:
		return fmt.Sprintf("request %s expired without approval; run the %s again to ask anew", r.ID, r.Verb())
	case api.Used:
		const format = "another run of this %s used the approval of request %s; check its result before you try again"
		return fmt.Sprintf(format, r.Verb(), r.ID)
	}
	return ""
}
