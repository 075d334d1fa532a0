package grantissuer

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/atomicfile"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/replay"
)

// State is what an issuer keeps across changes of configuration.
type State struct {
	dir     string
	store   *store.Store
	proofs  *replay.Ledger
	signer  grant.Signer
	stop    context.CancelFunc
	running sync.WaitGroup
}

// OpenState opens the issuer's folder, and sets it up on first use.
func OpenState(dir string, log *zap.Logger) (*State, error) {
	proofs, err := replay.Open(filepath.Join(dir, "used"))
	if err != nil {
		return nil, err
	}
	db, err := store.Open(context.Background(), filepath.Join(dir, "gitgrant.db"))
	if err != nil {
		return nil, errors.Join(err, proofs.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &State{dir: dir, store: db, proofs: proofs, stop: stop}
	if err := db.Write(func(tx *store.Tx) (err error) { s.signer, err = tx.Signer(); return err }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.running.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				if err := s.expireRequests(); err != nil {
					log.Error("cannot expire requests", zap.Error(err))
				}
			}
		}
	})
	return s, nil
}

// Close releases the folder.
func (s *State) Close() error {
	s.stop()
	s.running.Wait()
	return errors.Join(s.store.Close(), s.proofs.Close())
}

// ensureFirstAdmin writes an admin token where the store has no live first one,
// which is so at first start and after that token was revoked.
func (s *State) ensureFirstAdmin(log *zap.Logger) error {
	path := filepath.Join(s.dir, "admin.token")
	return s.store.Write(func(tx *store.Tx) error {
		tokens, err := tx.Tokens()
		if err != nil {
			return err
		}
		for _, token := range tokens {
			if token.Kind != api.FirstAdmin || !token.Revoked.IsZero() {
				continue
			}
			// An empty file is the operator's request for a new token.
			if content, err := os.ReadFile(path); err != nil || strings.TrimSpace(string(content)) != "" {
				return nil //nolint:nilerr // an operator may well have moved the file away
			}
			if _, err := tx.RevokeToken(token.ID); err != nil {
				return err
			}
		}
		token, err := addToken(tx, api.Token{Name: "first-admin", Kind: api.FirstAdmin}, "")
		if err != nil {
			return err
		}
		log.Info("writing the first admin token", zap.String("path", path))
		return atomicfile.Write(path, []byte(token.Secret+"\n"), 0o600)
	})
}
