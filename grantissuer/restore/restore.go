// Package restore fills an empty store from a backup, and settles how much access survives that.
package restore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gitgrant/gitgrant/grantissuer/identity"

	"github.com/gofrs/flock"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Restoration fills an empty store from a backup. A backup cannot know what was revoked or used after it was
// made, so by default nothing in it gives access any more.
type Restoration struct {
	File string
	Dir  string // the issuer's folder
	To   store.Location
	Keep Keep
}

// Keep is how much access survives a restore.
type Keep string

// What a restore can keep. The records, people and ended requests always stay.
const (
	KeepNoAccess   Keep = ""
	KeepMachines   Keep = "machines"
	KeepEverything Keep = "everything"
)

// Run returns the state of the restored chain, and what was kept. That is everything for the move to
// PostgreSQL, where the SQLite store is still there, at rest, to show that nothing has happened since the backup.
func (r Restoration) Run(ctx context.Context) (api.Chain, Keep, error) {
	draft, err := store.OpenDraft(ctx, r.File)
	if err != nil {
		return api.Chain{}, r.Keep, err
	}
	defer draft.Discard()
	if _, err := os.Stat(store.InFolder(r.Dir).File); err == nil && r.To.Shared() {
		return r.move(ctx, draft)
	}
	chain, err := r.fill(ctx, draft)
	return chain, r.Keep, err
}

func (r Restoration) move(ctx context.Context, draft *store.Draft) (api.Chain, Keep, error) {
	lock := flock.New(filepath.Join(r.Dir, "lock"))
	defer lock.Close()
	atRest, err := lock.TryLock()
	if err != nil {
		return api.Chain{}, r.Keep, fmt.Errorf("lock %s: %w", r.Dir, err)
	}
	if !atRest {
		return api.Chain{}, r.Keep, fmt.Errorf("a gateway is using %s: stop it, and for a move back up again", r.Dir)
	}
	origin, err := store.Open(ctx, store.InFolder(r.Dir))
	if err != nil {
		return api.Chain{}, r.Keep, fmt.Errorf("%w; move that file away to restore without it", err)
	}
	defer origin.Close()
	current, err := draft.Equals(ctx, origin)
	if err != nil {
		return api.Chain{}, r.Keep, fmt.Errorf("compare the backup with the SQLite store: %w", err)
	}
	if current {
		r.Keep = KeepEverything
	}
	chain, err := r.fill(ctx, draft)
	if err != nil || !current {
		return chain, r.Keep, err
	}
	// From now on the old store is out of date, so it must not match the same backup again.
	moved := api.Entry{Event: api.EventRestore, By: identity.OnHost, Note: "moved to PostgreSQL"}
	return chain, r.Keep, origin.Audit(ctx, moved)
}

func (r Restoration) fill(ctx context.Context, draft *store.Draft) (api.Chain, error) {
	if err := draft.Write(ctx, r.endAccess); err != nil {
		return api.Chain{}, fmt.Errorf("prepare the backup: %w", err)
	}
	return draft.CopyTo(ctx, r.To)
}

func (r Restoration) endAccess(tx *store.Tx) error {
	if err := tx.MarkRestored(); err != nil {
		return err
	}
	note := "restored from a backup; access kept: " + cmp.Or(string(r.Keep), "none")
	if err := tx.Audit(api.Entry{Event: api.EventRestore, By: identity.OnHost, Note: note}); err != nil {
		return err
	}
	if r.Keep == KeepEverything {
		return nil
	}
	if r.Keep != KeepMachines {
		if err := tx.RevokeAllMachines(); err != nil {
			return err
		}
	}
	if err := tx.RevokeAllTokens(); err != nil {
		return err
	}
	return approval.End(tx, "the store was restored from a backup", func(api.Request) bool { return true })
}
