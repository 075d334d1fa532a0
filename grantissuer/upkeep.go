package grantissuer

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
)

// startUpkeep starts the work that time alone causes. Every replica does all of it; the store keeps them from clashing.
func (s *State) startUpkeep(ctx context.Context) {
	for _, chore := range []struct {
		what  string
		every time.Duration
		do    func(*Issuer, context.Context) error
	}{
		{"read the signing keys", time.Second, (*Issuer).refreshKeys},
		{"expire requests", time.Second, func(i *Issuer, ctx context.Context) error { return i.Approvals.Sweep(ctx) }},
		{"recheck people", time.Second, (*Issuer).recheckPeople},
		{"read outcomes back", time.Second, func(i *Issuer, ctx context.Context) error { return i.gate.ReadBack(ctx) }},
		{"send notifications", 250 * time.Millisecond, (*Issuer).sendNotices},
		{"sign the audit chain", time.Minute, (*Issuer).signNewRecords},
		{"tidy the store", time.Minute, (*Issuer).tidy},
	} {
		s.running.Go(func() {
			for pause, failing := min(chore.every, time.Second), false; ; pause = chore.every {
				select {
				case <-ctx.Done():
					return
				case <-time.After(pause):
				}
				if i := s.Current(); i != nil {
					err := chore.do(i, ctx)
					if err != nil && !failing && ctx.Err() == nil {
						s.log.Error("cannot "+chore.what, zap.Error(err))
					}
					failing = err != nil
				}
			}
		})
	}
}

func (i *Issuer) tidy(ctx context.Context) error {
	tidyErr := i.store.Write(context.TODO(), (*store.Tx).Tidy)
	rotateErr := i.rotateOldKey()
	err := errors.Join(tidyErr, rotateErr)
	for more := i.Retention > 0; more && err == nil && ctx.Err() == nil; {
		err = i.store.Write(context.TODO(), func(tx *store.Tx) (err error) {
			more, err = tx.Prune(time.Now().Add(-i.Retention))
			return err
		})
	}
	return err
}
