package grantissuer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// A replica that is killed after a decision records no outcome. The store lists such decisions, and whoever carries
// one out renews a lease on it. Once that has run out, any replica asks the upstream what happened.

const (
	// upstreamLag is how long the upstream may still work on a change whose sender has died.
	upstreamLag = time.Minute
	// readBackPatience is how long an upstream that does not answer is asked again.
	readBackPatience = time.Hour
	readBackPause    = 10 * time.Second
)

func (i *Issuer) settleOutcomes(ctx context.Context) error {
	overdue, err := i.store.OverdueDecisions(100)
	if err != nil {
		return err
	}
	var inquiries errgroup.Group
	inquiries.SetLimit(8)
	for _, awaited := range overdue {
		inquiries.Go(func() error { return i.settleOutcome(ctx, awaited) })
	}
	return inquiries.Wait()
}

func (i *Issuer) settleOutcome(ctx context.Context, awaited store.Awaited) error {
	mine, err := i.store.TakeTurn(awaited, time.Now().Add(readBackPause))
	if err != nil || !mine {
		return err
	}
	// The first look is never the last word: the silence may have been the store's, while the work goes on.
	longerThan := func(d time.Duration) bool { return awaited.Asked() && time.Since(awaited.Seen) > d }
	allowed := allowedUpdates(awaited.Decision)
	found, err := i.readBack(ctx, awaited.Decision, allowed)
	allLanded := len(found.Refs) > 0 &&
		!slices.ContainsFunc(found.Refs, func(ref review.RefOutcome) bool { return ref.Result != review.Landed })
	switch {
	case err != nil && (!longerThan(readBackPatience) || ctx.Err() != nil):
		return fmt.Errorf("decision %s: %w", awaited.Decision.ID, err)
	case err != nil:
		found = allUnknown(allowed, "the upstream could not be asked")
	case !allLanded && !longerThan(upstreamLag):
		return nil
	}
	outcome := lateOutcome(awaited.Decision, found)
	return i.store.Write(func(tx *store.Tx) error {
		settled, err := tx.Settle(awaited, outcome)
		if err != nil || !settled || found.Differs == "" {
			return err
		}
		return tx.AddNotice(differenceNotice(outcome, "", found.Differs))
	})
}

func allowedUpdates(decision api.Entry) (allowed []gitwire.Update) {
	for _, u := range decision.Updates {
		if u.Effect != api.Deny {
			allowed = append(allowed, u.Update)
		}
	}
	return allowed
}

func allUnknown(updates []gitwire.Update, reason string) (found forge.Findings) {
	for _, u := range updates {
		found.Refs = append(found.Refs, review.RefOutcome{Update: u, Result: review.Unknown, Reason: reason})
	}
	return found
}

// readBack returns nothing for a tool that moves no ref.
func (i *Issuer) readBack(ctx context.Context, e api.Entry, allowed []gitwire.Update) (forge.Findings, error) {
	if len(allowed) == 0 {
		return forge.Findings{}, nil
	}
	if e.Tool == "" && e.Text != "" {
		return allUnknown(allowed, "the push only supplied LFS content, so no ref can tell"), nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	repo, err := i.Forge.Find(ctx, review.RepoQuery{Upstream: e.Upstream, Name: e.Repo})
	if err != nil {
		return forge.Findings{}, err
	}
	if repo == nil || repo.ID != e.RepoID {
		return allUnknown(allowed, "the upstream no longer lists the repository"), nil
	}
	call := forge.Call{Tool: e.Tool, Upstream: e.Upstream, Repos: []review.Repo{*repo}}
	if e.Merge != nil {
		if err := json.Unmarshal([]byte(e.Text), &call.Args); err != nil {
			return forge.Findings{}, fmt.Errorf("read the recorded arguments: %w", err)
		}
	}
	return i.Forge.ReadBack(ctx, forge.Inquiry{Call: call, Updates: allowed, Merge: e.Merge})
}

func lateOutcome(decision api.Entry, found forge.Findings) api.Entry {
	outcome := decision
	outcome.ID, outcome.Event, outcome.Decision = "", api.EventOutcome, decision.ID
	outcome.Ruling, outcome.Text, outcome.Updates, outcome.Merge = api.Ruling{}, "", nil, nil
	outcome.Note = "read back from the upstream, since the gateway stopped before it recorded the outcome"
	if found.Differs != "" {
		outcome.Note += "; " + found.Differs
	}
	if len(found.Refs) == 0 {
		outcome.Note = "unknown: the gateway stopped before it recorded the outcome, and no ref can tell"
	}
	for _, u := range decision.Updates {
		if u.Effect == api.Deny {
			refused := review.RefOutcome{Update: u.Update, Result: review.Refused, Reason: u.Reason}
			found.Refs = append(found.Refs, refused)
		}
	}
	for _, ref := range found.Refs {
		entry := api.UpdateEntry{Update: ref.Update, Result: ref.Result, Ruling: api.Ruling{Reason: ref.Reason}}
		outcome.Updates = append(outcome.Updates, entry)
	}
	return outcome
}
