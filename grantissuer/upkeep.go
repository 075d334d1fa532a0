package grantissuer

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
)

// chore is work that time alone causes. Every replica does all of it; the store keeps them from clashing.
type chore struct {
	what  string
	every time.Duration
	do    func(context.Context, *Issuer) error
}

var chores = []chore{
	{"read the signing keys", time.Second, func(ctx context.Context, i *Issuer) error {
		return i.state.keys.Refresh(ctx)
	}},
	{"expire requests", time.Second, func(ctx context.Context, i *Issuer) error { return i.approvals.Sweep(ctx) }},
	{"recheck people", time.Second, func(ctx context.Context, i *Issuer) error { return i.people.Recheck(ctx) }},
	{"read outcomes back", time.Second, func(ctx context.Context, i *Issuer) error { return i.gate.ReadBack(ctx) }},
	{"send notifications", time.Second / 4, func(ctx context.Context, i *Issuer) error {
		return i.sender.Dispatch(ctx)
	}},
	{"sign the audit chain", time.Minute, func(ctx context.Context, i *Issuer) error {
		return i.state.audit.SignNewRecords(ctx)
	}},
	{"tidy the store", time.Minute, tidy},
}

func (s *State) startUpkeep(ctx context.Context) {
	for _, c := range chores {
		s.running.Go(func() { s.repeat(ctx, c) })
	}
}

// repeat does a chore for the configuration in force. It logs only the first of a run of failures.
func (s *State) repeat(ctx context.Context, c chore) {
	failing := false
	for pause := min(c.every, time.Second); ; pause = c.every {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		i := s.current()
		if i == nil {
			continue
		}
		err := c.do(ctx, i)
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Error("cannot "+c.what, zap.Error(err))
		}
		failing = err != nil
	}
}

func tidy(ctx context.Context, i *Issuer) error {
	tidyErr := i.state.store.Write(ctx, (*store.Tx).Tidy)
	rotateErr := i.state.keys.RotateIfOld(ctx)
	if err := errors.Join(tidyErr, rotateErr); err != nil {
		return err
	}
	return i.state.audit.Prune(ctx, i.config.Retention)
}
