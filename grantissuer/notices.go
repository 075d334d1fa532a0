package grantissuer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/notify"
	"github.com/gitgrant/gitgrant/grantissuer/store"
)

// maxAttempts is about six hours of retries.
const maxAttempts = 80

// sendNotices starts a sender for each target that has something waiting. Nothing ever waits for one.
func (i *Issuer) sendNotices(ctx context.Context) error {
	waiting, err := i.store.NoticeTargets()
	targets := map[string]notify.Target{}
	for _, target := range i.Notify {
		targets[target.Key()] = target
	}
	for _, key := range waiting {
		switch target, known := targets[key]; {
		case key == "":
			all := slices.Collect(maps.Keys(targets))
			addressErr := i.store.Write(context.TODO(), func(tx *store.Tx) error { return tx.AddressNotices(all) })
			err = errors.Join(err, addressErr)
		case known:
			if _, busy := i.sending.LoadOrStore(key, nil); !busy {
				i.running.Go(func() {
					defer i.sending.Delete(key)
					for i.sendNext(ctx, target) == nil {
						continue
					}
				})
			}
		case time.Since(i.started) > time.Hour: // until then, another replica's config may have the target
			dropErr := i.store.Write(context.TODO(), func(tx *store.Tx) error { return tx.DropNotices(key) })
			err = errors.Join(err, dropErr)
		}
	}
	return err
}

func (i *Issuer) sendNext(ctx context.Context, target notify.Target) error {
	notice, err := i.store.DueNotice(target.Key())
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	// Taking it keeps other replicas off it, until this one would have given up.
	if err := i.store.Write(context.TODO(), func(tx *store.Tx) (err error) {
		if notice, err = tx.DueNotice(target.Key()); err != nil {
			return err
		}
		notice.Attempts, notice.Due = notice.Attempts+1, time.Now().Add(2*notify.Timeout)
		return tx.PostponeNotice(notice)
	}); err != nil {
		return err
	}
	err = target.Send(ctx, notify.Message{ID: fmt.Sprint("msg_", notice.Request.ID, "_", notice.Seq), Request: notice.Request, Link: i.URL + notice.Request.Path()})
	i.Observer.Notified(err == nil)
	retry := err != nil && !errors.Is(err, notify.ErrRefused) && notice.Attempts < maxAttempts
	if err != nil {
		i.Log.Warn("a notification failed", zap.Stringer("target", target), zap.String("request", notice.Request.ID), zap.Bool("will_retry", retry), zap.Error(err))
	}
	return i.store.Write(context.TODO(), func(tx *store.Tx) error {
		if !retry {
			return tx.RemoveNotice(notice)
		}
		notice.Due = time.Now().Add(min(time.Second<<min(notice.Attempts-1, 10), 5*time.Minute))
		return tx.PostponeNotice(notice)
	})
}
