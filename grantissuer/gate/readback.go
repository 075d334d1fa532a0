package gate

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

// ReadBack records the outcomes that nobody else will.
func (g *Gate) ReadBack(ctx context.Context) error {
	overdue, err := g.Store.Read(ctx).OverdueDecisions(100)
	if err != nil {
		return err
	}
	var inquiries errgroup.Group
	inquiries.SetLimit(8)
	for _, awaited := range overdue {
		inquiries.Go(func() error { return g.settleOutcome(ctx, awaited) })
	}
	return inquiries.Wait()
}

func (g *Gate) settleOutcome(ctx context.Context, awaited store.Awaited) error {
	mine, err := g.Store.Read(ctx).TakeTurn(awaited, g.Now().Add(readBackPause))
	if err != nil || !mine {
		return err
	}
	// The first look is never the last word: the silence may have been the store's, while the work goes on.
	longerThan := func(d time.Duration) bool { return awaited.Asked() && g.Now().Sub(awaited.Seen) > d }
	allowed := allowedUpdates(awaited.Decision)
	found, err := g.inquire(ctx, awaited.Decision, allowed)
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
	return g.Store.Write(ctx, func(tx *store.Tx) error {
		entry := outcome.record(awaited.Decision)
		settled, err := tx.Settle(awaited, entry)
		if err != nil || !settled {
			return err
		}
		return outcome.announce(tx, entry)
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

// inquire returns nothing for a tool that moves no ref.
func (g *Gate) inquire(ctx context.Context, e api.Entry, allowed []gitwire.Update) (forge.Findings, error) {
	if len(allowed) == 0 {
		return forge.Findings{}, nil
	}
	if e.Tool == "" && e.Text != "" {
		return allUnknown(allowed, "the push only supplied LFS content, so no ref can tell"), nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	repo, err := g.Forge.Find(ctx, review.RepoQuery{Upstream: e.Upstream, Name: e.Repo})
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
	return g.Forge.ReadBack(ctx, forge.Inquiry{Call: call, Updates: allowed, Merge: e.Merge})
}

func lateOutcome(decision api.Entry, found forge.Findings) Outcome {
	outcome := Outcome{Refs: found.Refs, Differs: found.Differs}
	outcome.Note = "read back from the upstream, since the gateway stopped before it recorded the outcome"
	if len(found.Refs) == 0 {
		outcome.Note = "unknown: the gateway stopped before it recorded the outcome, and no ref can tell"
	}
	for _, u := range decision.Updates {
		if u.Effect == api.Deny {
			refused := review.RefOutcome{Update: u.Update, Result: review.Refused, Reason: u.Reason}
			outcome.Refs = append(outcome.Refs, refused)
		}
	}
	return outcome
}
