package approval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// Desk is where agents ask and people answer.
type Desk struct {
	Store   *store.Store
	Catalog review.Catalog
	// Policy returns the policy in force, and Digest names the newest configuration's.
	Policy func() *policy.Policy
	Digest func() string
	// MaxOpen is how many requests one machine may have open.
	MaxOpen int
	Now     func() time.Time
	// Stopping reports that the process is shutting down, which ends waits.
	Stopping func() bool
}

// expireIfDue ends a request whose time has run out.
func (d *Desk) expireIfDue(tx *store.Tx, request *api.Request) error {
	switch {
	case d.Now().Before(request.Expires):
		return nil
	case request.State == api.Open:
		return apply(tx, request, expire, "", "nobody decided in time")
	case request.State == api.Approved:
		return apply(tx, request, expire, "", "the approval ran out")
	}
	return nil
}

// Sweep ends the requests whose time has run out, so that records and notices need not wait for a reader.
func (d *Desk) Sweep(ctx context.Context) error {
	overdue, err := d.Store.Read(ctx).OverdueRequests(d.Now())
	failures := []error{err}
	for _, listed := range overdue {
		failures = append(failures, d.Store.Write(ctx, func(tx *store.Tx) error {
			request, err := tx.Request(listed.ID)
			if err != nil {
				return fmt.Errorf("read request %s: %w", listed.ID, err)
			}
			return d.expireIfDue(tx, &request)
		}))
	}
	return errors.Join(failures...)
}

// watch names a request and the policy that holds it, so that a wait for it ends at a reload.
func watch(request, digest string) string { return fmt.Sprintf("%s@%.16s", request, digest) }

// Await takes a hold's Watch and reports whether to go on waiting, after half a second at most.
func (d *Desk) Await(ctx context.Context, watched string) (bool, error) {
	const poll = 100 * time.Millisecond
	request, _, namesPolicy := strings.Cut(watched, "@")
	for range 5 {
		if d.Stopping() {
			return false, refusal.Unavailable.Errorf("%s", review.Restarting(request))
		}
		open, err := d.Store.Read(ctx).RequestIsOpen(request, d.Now())
		if err != nil || !open {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(poll):
		}
		// This comes after the pause, since replicas can disagree on the policy for a while.
		if namesPolicy && watch(request, d.Digest()) != watched {
			return false, nil
		}
	}
	return true, nil
}
