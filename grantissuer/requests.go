package grantissuer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/review"
	"github.com/gitgrant/gitgrant/internal/safetext"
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
	return fmt.Sprintf("%s %s %s %s %s %s %x", e.User, e.Upstream, e.RepoID, e.Op, e.Tool, grant.Digest(q.updates()), sha256.Sum256([]byte(q.content)))
}

// standing answers a question. With neither a hold nor a refusal, it is approved.
type standing struct {
	request string
	hold    *review.Hold
	refusal string
}

// ask joins or opens the request for a question. All but a fetch use up their approval here.
func (i *Issuer) ask(tx *store.Tx, q question) (standing, error) {
	if q.waited != "" {
		waited, err := current(tx)(tx.Request(q.waited))
		if err == nil && waited.User == q.entry.User && endedAs(waited) != "" {
			return standing{request: waited.ID, refusal: endedAs(waited)}, tx.RetireRequest(waited.ID)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return standing{}, err
		}
	}
	request, err := current(tx)(tx.LiveRequest(q.key()))
	switch {
	case errors.Is(err, store.ErrNotFound):
	case err != nil:
		return standing{}, err
	case request.State == api.Denied: // while nobody was waiting, so this retry is the first to hear
		return standing{request: request.ID, refusal: endedAs(request)}, tx.RetireRequest(request.ID)
	case request.State == api.Open && slices.EqualFunc(request.Needs, q.terms.Needs, sameNeed):
		return pending(request, q.terms), nil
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
	return openRequest(tx, q)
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

func openRequest(tx *store.Tx, q question) (standing, error) {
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
	if err := errors.Join(tx.AddRequest(request, q.key(), details), tx.Audit(e)); err != nil {
		return standing{}, err
	}
	return pending(request, q.terms), tx.AddNotice(request)
}

func pending(request api.Request, terms policy.Terms) standing {
	if terms.Ticket {
		refusal := fmt.Sprintf("request %s needs approval by %s; run the same %s again once it is approved", request.ID, request.Needs, request.Verb())
		if request.Message != "" {
			refusal += " (" + request.Message + ")"
		}
		return standing{request: request.ID, refusal: refusal}
	}
	return standing{request: request.ID, hold: &review.Hold{
		Request: request.ID, Subject: request.Subject(), Needs: request.Needs.String(), Message: request.Message, Expires: request.Expires,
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
	if err := errors.Join(tx.SaveRequest(*request), tx.RetireRequest(request.ID)); err != nil || reason == "" {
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
		err = errors.Join(err, s.store.Write(func(tx *store.Tx) error {
			_, err := current(tx)(tx.Request(request.ID))
			return err
		}))
	}
	return err
}

// withdrawRequests ends what a machine or person without access has asked for.
func withdrawRequests(tx *store.Tx, reason string, theirs func(api.Request) bool) error {
	open, err := tx.OpenRequests()
	for _, request := range open {
		if theirs(request) {
			err = errors.Join(err, closeRequest(tx, &request, api.Expired, reason))
		}
	}
	return err
}

// await watches the store, which is all that an approval changes.
func (i *Issuer) await(ctx context.Context, request string) (bool, error) {
	const poll = 100 * time.Millisecond
	for range 5 {
		if i.Stopping() {
			return false, jsonhttp.Errorf(http.StatusServiceUnavailable, "%s", review.Restarting(request))
		}
		if open, err := i.store.RequestIsOpen(request); err != nil || !open {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(poll):
		}
	}
	return true, nil
}
