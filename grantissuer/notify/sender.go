package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
)

const (
	// maxAttempts is about six hours of retries.
	maxAttempts = 80
	// unknownTargetGrace is how long notices wait for a target that only another replica's configuration may have.
	unknownTargetGrace = time.Hour
)

// Sender delivers the notices that changes have queued in the store. Each target gets its own in order, at least once,
// and a slow target holds up no other. Every replica runs one.
type Sender struct {
	Store   *store.Store
	Targets []Target
	URL     string // of the gateway, for links
	// Configured is when these targets came into force.
	Configured time.Time
	// Go runs a delivery in the background, and Observe hears how each attempt went.
	Go      func(func())
	Observe func(delivered bool)
	Now     func() time.Time
	Log     *zap.Logger

	busy sync.Map // the keys of the targets that a delivery is running for
}

// Dispatch starts a delivery for each target that has something waiting. It waits for none.
func (s *Sender) Dispatch(ctx context.Context) error {
	waiting, err := s.Store.Read(ctx).NoticeTargets()
	if err != nil {
		return err
	}
	targets := map[string]Target{}
	for _, target := range s.Targets {
		targets[target.Key()] = target
	}
	var failures []error
	for _, key := range waiting {
		target, known := targets[key]
		switch {
		case key == "":
			address := func(tx *store.Tx) error { return tx.AddressNotices(slices.Collect(maps.Keys(targets))) }
			failures = append(failures, s.Store.Write(ctx, address))
		case known:
			s.startDelivery(ctx, target)
		case s.Now().Sub(s.Configured) > unknownTargetGrace:
			drop := func(tx *store.Tx) error { return tx.DropNotices(key) }
			failures = append(failures, s.Store.Write(ctx, drop))
		}
	}
	return errors.Join(failures...)
}

func (s *Sender) startDelivery(ctx context.Context, target Target) {
	_, running := s.busy.LoadOrStore(target.Key(), nil)
	if running {
		return
	}
	s.Go(func() {
		defer s.busy.Delete(target.Key())
		for {
			if err := s.sendNext(ctx, target); err != nil {
				return // nothing is due, or the store has failed, which the next Dispatch reports
			}
		}
	})
}

// take keeps other replicas off a target's next notice, until this one would have given up.
func (s *Sender) take(ctx context.Context, target Target) (store.Notice, error) {
	notice, err := s.Store.Read(ctx).DueNotice(target.Key()) // spares the writer while nothing is due
	if err != nil {
		return notice, err
	}
	err = s.Store.Write(ctx, func(tx *store.Tx) (err error) {
		notice, err = tx.DueNotice(target.Key())
		if err != nil {
			return err
		}
		notice.Attempts++
		notice.Due = s.Now().Add(2 * Timeout)
		return tx.PostponeNotice(notice)
	})
	return notice, err
}

func (s *Sender) sendNext(ctx context.Context, target Target) error {
	notice, err := s.take(ctx, target)
	if err != nil {
		return err
	}
	err = target.Send(ctx, Message{
		ID:      fmt.Sprint("msg_", notice.Request.ID, "_", notice.Seq),
		Time:    s.Now(),
		Request: notice.Request,
		Link:    s.URL + notice.Request.Path(),
	})
	s.Observe(err == nil)
	retry := err != nil && !errors.Is(err, ErrRefused) && notice.Attempts < maxAttempts
	if err != nil {
		s.Log.Warn("a notification failed", zap.Stringer("target", target), zap.String("request", notice.Request.ID),
			zap.Bool("will_retry", retry), zap.Error(err))
	}

	// The result is saved during shutdown too, so that a delivered notice is not sent again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Timeout)
	defer cancel()
	return s.Store.Write(ctx, func(tx *store.Tx) error {
		if !retry {
			return tx.RemoveNotice(notice)
		}
		notice.Due = s.Now().Add(min(time.Second<<min(notice.Attempts-1, 10), 5*time.Minute))
		return tx.PostponeNotice(notice)
	})
}
