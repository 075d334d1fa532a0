package grantissuer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// errNeedDetails means that a request cannot be opened before the endpoint describes its refs.
var errNeedDetails = errors.New("details are needed")

// question is a held fetch, tool call or command, or the held refs of a push.
type question struct {
	entry   api.Entry
	machine api.Machine
	terms   policy.Terms
	details []review.Detail
	waited  string
	// content is the command or the tool's arguments as they are, and shown as an approver sees them.
	content, shown string
	// covers, where set, stands for the updates in the key. A merge has one, since its base may move.
	covers string
}

func (q question) updates() []gitwire.Update {
	var updates []gitwire.Update
	for _, entry := range q.entry.Updates {
		updates = append(updates, entry.Update)
	}
	return updates
}

// key is exactly what an approval covers.
func (q question) key() string {
	e := q.entry
	updates := grant.Digest(q.updates())
	if q.covers != "" {
		updates = fmt.Sprintf("%x", sha256.Sum256([]byte(q.covers)))
	}
	content := sha256.Sum256([]byte(q.content))
	return fmt.Sprintf("%s %s %s %s %s %s %x", e.User, e.Upstream, e.RepoID, e.Op, e.Tool, updates, content)
}

// standing answers a question. With neither a hold nor a refusal, it is approved.
type standing struct {
	request string
	hold    *review.Hold
	refusal string
	// refused are the updates that a refusal is for, where those are not the question's.
	refused []api.UpdateEntry
}

// ask answers a question that is held, or that has waited. What has waited for a request which
// was denied or ran out is refused, whatever the policy says by now.
func (i *Issuer) ask(tx *store.Tx, q question) (standing, error) {
	waited, err := waitedFor(tx, q.waited, q.entry)
	if err != nil {
		return standing{}, err
	}
	if waited != nil && endedAs(*waited) != "" {
		return standing{request: waited.ID, refusal: endedAs(*waited), refused: waited.Updates}, tx.RetireRequest(waited.ID)
	}
	if len(q.terms.Needs) == 0 {
		return standing{}, supersede(tx, waited)
	}
	s, err := i.joinOrOpen(tx, q)
	if err != nil || waited == nil || s.request == waited.ID {
		return s, err
	}
	// It is read again, since opening a request may have ended it.
	if waited, err = waitedFor(tx, q.waited, q.entry); err != nil {
		return s, err
	}
	return s, supersede(tx, waited)
}

// joinOrOpen finds or opens the request for a question. All but a fetch use up their approval here.
func (i *Issuer) joinOrOpen(tx *store.Tx, q question) (standing, error) {
	// The machine may have been revoked, or its user's name freed, while the question was being prepared.
	machine, err := tx.Machine(q.machine.ID)
	if err != nil {
		return standing{}, err
	}
	if ended := i.checkStanding(machine); ended != nil {
		return standing{refusal: ended.Error()}, nil //nolint:nilerr // the refusal is the answer
	}
	request, err := current(tx)(tx.LiveRequest(q.key()))
	switch {
	case errors.Is(err, store.ErrNotFound):
	case err != nil:
		return standing{}, err
	case request.State == api.Denied: // while nobody was waiting, so this retry is the first to hear
		return standing{request: request.ID, refusal: endedAs(request)}, tx.RetireRequest(request.ID)
	case request.State == api.Open && slices.EqualFunc(request.Needs, q.terms.Needs, sameNeed):
		return i.pending(request, q.terms), nil
	case request.State == api.Approved && i.InForce().Satisfied(q.terms.Needs, request.User, request.Votes):
		if request.Op != grant.Fetch {
			err = closeRequest(tx, &request, api.Used, "")
		}
		return standing{request: request.ID}, err
	case request.State == api.Open, request.State == api.Approved:
		if err := closeRequest(tx, &request, api.Superseded, "the policy changed"); err != nil {
			return standing{}, err
		}
	}
	if open, err := tx.CountOpenRequests(q.machine.ID); err != nil || open >= int64(i.Limits.Holds) {
		return standing{refusal: fmt.Sprintf("this machine already has %d open requests, which is the limit; wait until some are decided", open)}, err
	}
	return i.openRequest(tx, q)
}

func sameNeed(a, b api.Need) bool {
	return a.Count == b.Count && slices.Equal(a.Approvers, b.Approvers)
}

// current wraps a lookup so that a request past its time comes back expired, whether or not the sweep has run.
func current(tx *store.Tx) func(api.Request, error) (api.Request, error) {
	return func(request api.Request, err error) (api.Request, error) {
		if err != nil || time.Now().Before(request.Expires) {
			return request, err
		}
		switch request.State {
		case api.Open:
			err = closeRequest(tx, &request, api.Expired, "nobody decided in time")
		case api.Approved:
			err = closeRequest(tx, &request, api.Expired, "the approval ran out")
		}
		return request, err
	}
}

func (i *Issuer) openRequest(tx *store.Tx, q question) (standing, error) {
	described := map[gitwire.Update]review.Detail{}
	for _, detail := range q.details {
		described[detail.Update] = detail
	}
	var details []review.Detail
	for _, u := range q.updates() {
		detail, ok := described[u]
		if !ok {
			return standing{}, errNeedDetails
		}
		details = append(details, detail)
	}
	now, e := time.Now().UTC(), q.entry
	request := api.Request{
		ID: newID("r-"), State: api.Open, Op: e.Op, User: e.User, Machine: e.Machine, Host: q.machine.Name, Harness: e.Harness,
		Upstream: e.Upstream, Repo: e.Repo, RepoID: e.RepoID, Updates: e.Updates, Tool: e.Tool, Text: q.shown,
		Needs: q.terms.Needs, Message: q.terms.Message,
		Created: now, Expires: now.Add(q.terms.Timeout), ValidFor: q.terms.ValidFor,
	}
	e.ID, e.Event, e.Request = "", api.EventHold, request.ID
	if err := tx.AddRequest(request, q.key(), details); err != nil {
		return standing{}, err
	}
	if err := tx.Audit(e); err != nil {
		return standing{}, err
	}
	return i.pending(request, q.terms), tx.AddNotice(request)
}

func (i *Issuer) pending(request api.Request, terms policy.Terms) standing {
	if terms.Ticket {
		refusal := fmt.Sprintf("request %s needs approval by %s; run the same %s again once it is approved", request.ID, request.Needs, request.Verb())
		if request.Message != "" {
			refusal += " (" + request.Message + ")"
		}
		return standing{request: request.ID, refusal: refusal}
	}
	return standing{request: request.ID, hold: &review.Hold{
		Request: request.ID, Watch: i.watch(request.ID), Subject: request.Subject(), Needs: request.Needs.String(),
		Message: request.Message, Expires: request.Expires,
	}}
}

// endedAs words the end of a request for whoever waited on it. It is empty where they should ask again.
func endedAs(request api.Request) string {
	switch request.State {
	case api.Denied:
		vote := request.Votes[len(request.Votes)-1]
		if vote.Comment == "" {
			return fmt.Sprintf("%s denied request %s; ask them what to change", vote.User, request.ID)
		}
		return fmt.Sprintf("%s denied request %s: %s", vote.User, request.ID, safetext.Cut(vote.Comment, 1000))
	case api.Expired:
		return fmt.Sprintf("request %s expired without approval; run the %s again to ask anew", request.ID, request.Verb())
	case api.Used:
		return fmt.Sprintf("another run of this %s used the approval of request %s; check its result before you try again", request.Verb(), request.ID)
	}
	return ""
}

// closeRequest ends a request. With a reason, the end gets an audit record of its own.
func closeRequest(tx *store.Tx, request *api.Request, state api.State, reason string) error {
	wasOpen := request.State == api.Open
	request.State = state
	if err := tx.SaveRequest(*request); err != nil {
		return err
	}
	if err := tx.RetireRequest(request.ID); err != nil || reason == "" {
		return err
	}
	if err := auditRequest(tx, *request, api.EventExpiry, "", reason); err != nil || !wasOpen {
		return err
	}
	return tx.AddNotice(*request)
}

func auditRequest(tx *store.Tx, r api.Request, event api.Event, by, note string) error {
	return tx.Audit(api.Entry{
		Event: event, User: r.User, Machine: r.Machine, Harness: r.Harness, Upstream: r.Upstream, Repo: r.Repo, RepoID: r.RepoID,
		Op: r.Op, Tool: r.Tool, Updates: r.Updates, Request: r.ID, By: by, Note: note,
	})
}

func (s *State) expireRequests(context.Context) error {
	overdue, err := s.store.OverdueRequests()
	for _, request := range overdue {
		expireErr := s.store.Write(func(tx *store.Tx) error {
			_, err := current(tx)(tx.Request(request.ID))
			return err
		})
		err = errors.Join(err, expireErr)
	}
	return err
}

// withdrawRequests ends what a machine or person without access has asked for.
func withdrawRequests(tx *store.Tx, reason string, theirs func(api.Request) bool) error {
	open, err := tx.OpenRequests()
	for _, request := range open {
		if err == nil && theirs(request) {
			err = closeRequest(tx, &request, api.Expired, reason)
		}
	}
	return err
}
