// Package audit reads, verifies, signs and prunes the audit chain. It adds no record: each is written through
// the store, in the same write as the change that it is about.
package audit

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/identity"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const maxPage = 100_000

// Trail is the audit chain of one store.
type Trail struct {
	store *store.Store
	now   func() time.Time
	log   *zap.Logger
	// verifying admits one pass over the chain at a time, since each holds a connection for long.
	verifying *semaphore.Weighted
}

// New returns the trail of a store.
func New(s *store.Store, now func() time.Time, log *zap.Logger) *Trail {
	return &Trail{store: s, now: now, log: log, verifying: semaphore.NewWeighted(1)}
}

// Read returns everybody's records to an admin, and to others their own, since they have held their name.
func (t *Trail) Read(ctx context.Context, c identity.Caller, q api.AuditQuery) ([]api.Record, error) {
	q.User, q.Event = cmp.Or(c.Scope(), policy.Fold(q.User)), api.Event(policy.Fold(string(q.Event)))
	q.Repo = reponame.Name(reponame.Trim(strings.TrimSpace(string(q.Repo))))
	switch {
	case q.Limit < 1 || q.Limit > maxPage:
		return nil, refusal.Invalid.Errorf("ask for 1 to %d records at a time", maxPage)
	case q.Event != "" && !slices.Contains(api.Events, q.Event):
		return nil, refusal.Invalid.Errorf("there is no event %.50q; use one of %s", q.Event, api.Events)
	}
	if !c.Admin {
		forgotten, err := t.store.Read(ctx).ForgottenAt(c.User)
		if err != nil {
			return nil, err
		}
		q.Floor = forgotten
	}
	return t.store.Read(ctx).Records(q)
}

// Activity returns the hourly counts of what the caller may see.
func (t *Trail) Activity(ctx context.Context, c identity.Caller, since time.Time) ([]store.Activity, error) {
	return t.store.Read(ctx).Activity(c.Scope(), since)
}

// Verify checks the chain, also against the checkpoints that the caller has kept.
func (t *Trail) Verify(ctx context.Context, _ identity.Caller, known api.KnownCheckpoints) (api.Chain, error) {
	if err := t.verifying.Acquire(ctx, 1); err != nil {
		return api.Chain{}, err
	}
	defer t.verifying.Release(1)
	return t.store.VerifyChain(ctx, known)
}

// Sign stores a checkpoint of the chain's end, and returns it.
func (t *Trail) Sign(ctx context.Context, _ identity.Caller, _ jsonhttp.None) (api.Checkpoint, error) {
	var checkpoint api.Checkpoint
	err := t.store.Write(ctx, func(tx *store.Tx) (err error) {
		checkpoint, err = tx.Checkpoint()
		return err
	})
	return checkpoint, err
}

// SignNewRecords also logs the checkpoint, so that one leaves the database without anyone's doing.
func (t *Trail) SignNewRecords(ctx context.Context) error {
	if unsigned, err := t.store.Read(ctx).Unsigned(); err != nil || !unsigned {
		return err
	}
	checkpoint, err := t.Sign(ctx, identity.Caller{}, jsonhttp.None{})
	if err == nil {
		t.log.Info("audit checkpoint", zap.Int64("seq", checkpoint.Seq), zap.String("hash", checkpoint.Hash),
			redact.Public("token", checkpoint.Token))
	}
	return err
}

// Prune removes the records and ended requests that are older than the retention. Zero keeps them for ever.
func (t *Trail) Prune(ctx context.Context, retention time.Duration) error {
	more := retention > 0
	for more && ctx.Err() == nil {
		err := t.store.Write(ctx, func(tx *store.Tx) (err error) {
			more, err = tx.Prune(t.now().Add(-retention))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
