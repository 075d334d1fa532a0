package grantissuer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const maxAuditPage = 100_000

// ReadAudit returns everybody's records to an admin, and to others their own, since they have held their name.
func (i *Issuer) ReadAudit(_ context.Context, c Caller, q api.AuditQuery) ([]api.Record, error) {
	q.User, q.Event = cmp.Or(c.scope(), policy.Fold(q.User)), api.Event(policy.Fold(string(q.Event)))
	q.Repo = reponame.Name(reponame.Trim(strings.TrimSpace(string(q.Repo))))
	switch {
	case q.Limit < 1 || q.Limit > maxAuditPage:
		return nil, refusal.Invalid.Errorf("ask for 1 to %d records at a time", maxAuditPage)
	case q.Event != "" && !slices.Contains(api.Events, q.Event):
		return nil, refusal.Invalid.Errorf("there is no event %.50q; use one of %s", q.Event, api.Events)
	}
	if !c.Admin {
		forgotten, err := i.store.ForgottenAt(c.User)
		if err != nil {
			return nil, err
		}
		q.Floor = forgotten
	}
	return i.store.Records(q)
}

// Activity returns the hourly counts of what the caller may see.
func (i *Issuer) Activity(c Caller, since time.Time) ([]store.Activity, error) {
	return i.store.Activity(c.scope(), since)
}

// VerifyAudit checks the chain, also against the checkpoints that the caller has kept.
func (i *Issuer) VerifyAudit(ctx context.Context, _ Caller, known api.KnownCheckpoints) (api.Chain, error) {
	i.verifying.Lock()
	defer i.verifying.Unlock()
	return i.store.VerifyChain(ctx, known)
}

func (i *Issuer) signAudit(context.Context, Caller, jsonhttp.None) (checkpoint api.Checkpoint, _ error) {
	err := i.store.Write(context.TODO(), func(tx *store.Tx) (err error) {
		checkpoint, err = tx.Checkpoint()
		return err
	})
	return checkpoint, err
}

// signNewRecords also logs the checkpoint, so that one leaves the database without anyone's doing.
func (i *Issuer) signNewRecords(ctx context.Context) error {
	if unsigned, err := i.store.Unsigned(); err != nil || !unsigned {
		return err
	}
	checkpoint, err := i.signAudit(ctx, Caller{}, jsonhttp.None{})
	if err == nil {
		i.Log.Info("audit checkpoint", zap.Int64("seq", checkpoint.Seq), zap.String("hash", checkpoint.Hash),
			redact.Public("token", checkpoint.Token))
	}
	return err
}
