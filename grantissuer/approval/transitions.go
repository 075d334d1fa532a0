// Package approval keeps the requests that wait for people.
//
// A request is a small state machine, and transitions holds all of it. Every change of state goes through apply, inside
// the store's transaction, which also writes its audit record and its notice. So an approval is used at most once,
// across replicas too. Nothing is kept in memory: whoever waits polls the store, and time moves a request on when it
// is next read, whether or not the sweep has come by.
package approval

import (
	"fmt"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// event is something that happens to a request.
type event string

const (
	approve   event = "approve"   // an approval that is not yet enough
	complete  event = "complete"  // the approval that meets the last need
	deny      event = "deny"      // which also takes back an approval
	use       event = "use"       // what was approved goes ahead
	expire    event = "expire"    // its time runs out, or its asker's access ends
	supersede event = "supersede" // what it asks for is decided anew
)

// transitions gives the state after each event. A state that is not listed is final.
var transitions = map[api.State]map[event]api.State{
	api.Open: {
		approve: api.Open, complete: api.Approved, deny: api.Denied,
		expire: api.Expired, supersede: api.Superseded,
	},
	api.Approved: {
		deny: api.Denied, use: api.Used,
		expire: api.Expired, supersede: api.Superseded,
	},
}

// recordedAs gives each event's audit record. A use has none of its own: the decision that uses it names the request.
var recordedAs = map[event]api.Event{
	approve: api.EventApproval, complete: api.EventApproval, deny: api.EventDenial,
	expire: api.EventExpiry, supersede: api.EventExpiry,
}

func allows(request api.Request, e event) error {
	if _, allowed := transitions[request.State][e]; !allowed {
		return refusal.Conflict.Errorf("request %s is already %s", request.ID, request.State)
	}
	return nil
}

// apply moves a request on. by names the person who did it, and note says why.
func apply(tx *store.Tx, request *api.Request, e event, by, note string) error {
	if err := allows(*request, e); err != nil {
		return err
	}
	before := request.State
	request.State = transitions[before][e]
	if err := tx.SaveRequest(*request); err != nil {
		return fmt.Errorf("save request %s: %w", request.ID, err)
	}
	// A retry must still find a denied request, to hear of the denial once.
	if transitions[request.State] == nil && request.State != api.Denied {
		if err := tx.RetireRequest(request.ID); err != nil {
			return fmt.Errorf("retire request %s: %w", request.ID, err)
		}
	}
	if e == use {
		return nil
	}
	r := *request
	err := tx.Audit(api.Entry{
		Event: recordedAs[e], User: r.User, Machine: r.Machine, Harness: r.Harness,
		Upstream: r.Upstream, Repo: r.Repo, RepoID: r.RepoID,
		Op: r.Op, Tool: r.Tool, Updates: r.Updates, Request: r.ID, By: by, Note: note,
	})
	if err != nil {
		return fmt.Errorf("record request %s: %w", r.ID, err)
	}
	// People hear when a request stops waiting for them, and when its approval is taken back.
	if before == api.Open && r.State != api.Open || e == deny {
		return tx.AddNotice(r)
	}
	return nil
}

// End ends the selected requests among those that are open or approved, since their asker's access has ended.
func End(tx *store.Tx, reason string, selected func(api.Request) bool) error {
	requests, err := tx.UsableRequests()
	if err != nil {
		return fmt.Errorf("list the usable requests: %w", err)
	}
	for _, request := range requests {
		if !selected(request) {
			continue
		}
		if err := apply(tx, &request, expire, "", reason); err != nil {
			return err
		}
	}
	return nil
}
