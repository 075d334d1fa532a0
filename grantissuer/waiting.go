package grantissuer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// watch names a request and the policy that holds it, so that a wait for it ends at a reload.
func (i *Issuer) watch(request string) string {
	return fmt.Sprintf("%s@%.16s", request, i.PolicyDigest)
}

// await reports whether to go on waiting. It watches the store, which is all that an approval changes.
func (i *Issuer) await(ctx context.Context, watch string) (bool, error) {
	const poll = 100 * time.Millisecond
	request, _, namesPolicy := strings.Cut(watch, "@")
	for range 5 {
		if i.Stopping() {
			return false, refusal.Unavailable.Errorf("%s", review.Restarting(request))
		}
		if open, err := i.store.RequestIsOpen(request); err != nil || !open {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(poll):
		}
		// This comes after the pause, since replicas can disagree on the policy for a while.
		if namesPolicy && i.Current().watch(request) != watch {
			return false, nil
		}
	}
	return true, nil
}

// waitedFor returns the request that a question has waited for, or nil. Only its own user can name one.
func waitedFor(tx *store.Tx, id string, by api.Entry) (*api.Request, error) {
	if id == "" {
		return nil, nil
	}
	request, err := current(tx)(tx.Request(id))
	if errors.Is(err, store.ErrNotFound) || err == nil && (request.User != by.User || request.Op != by.Op) {
		return nil, nil
	}
	return &request, err
}

// supersede ends a request that is still open though what waited for it has been decided anew.
func supersede(tx *store.Tx, waited *api.Request) error {
	if waited == nil || waited.State != api.Open {
		return nil
	}
	return closeRequest(tx, waited, api.Superseded, "what waited for it was decided anew")
}
