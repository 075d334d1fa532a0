package gate

import (
	"context"
	"fmt"
	"strings"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// Outcome is how an allowed action ended.
type Outcome struct {
	Refs []review.RefOutcome
	Note string
	// Differs says how a merge's result is not the one that was decided. People are then told.
	Differs string
}

// Conclude records the outcome of what a decision allowed. For a push, any record under the same grant will do.
func (g *Gate) Conclude(ctx context.Context, decision api.Entry, outcome Outcome) error {
	if outcome.Differs == "" {
		return g.Store.Audit(ctx, outcome.record(decision))
	}
	return g.Store.Write(ctx, func(tx *store.Tx) error {
		entry := outcome.record(decision)
		if err := tx.Audit(entry); err != nil {
			return err
		}
		return outcome.announce(tx, entry)
	})
}

func (o Outcome) record(decision api.Entry) api.Entry {
	entry := decision
	entry.ID, entry.Event, entry.Decision, entry.Note = "", api.EventOutcome, decision.ID, o.Note
	entry.Ruling, entry.Text, entry.Updates, entry.Merge = api.Ruling{}, "", nil, nil
	if o.Differs != "" {
		entry.Note = strings.TrimPrefix(o.Note+"; "+o.Differs, "; ")
	}
	for _, ref := range o.Refs {
		update := api.UpdateEntry{Update: ref.Update, Result: ref.Result, Ruling: api.Ruling{Reason: ref.Reason}}
		entry.Updates = append(entry.Updates, update)
	}
	return entry
}

// announce queues the notice of a merge that differs from its decision.
func (o Outcome) announce(tx *store.Tx, e api.Entry) error {
	if o.Differs == "" {
		return nil
	}
	machine, err := tx.Machine(e.Machine)
	if err != nil {
		return fmt.Errorf("read the machine: %w", err)
	}
	return tx.AddNotice(api.Request{
		ID: e.Request, State: api.Used, Op: e.Op, Tool: e.Tool, Updates: e.Updates, Differs: o.Differs,
		User: e.User, Machine: e.Machine, Host: machine.Name, Harness: e.Harness,
		Upstream: e.Upstream, Repo: e.Repo, RepoID: e.RepoID,
	})
}
