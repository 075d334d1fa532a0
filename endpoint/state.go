package endpoint

import (
	"fmt"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/endpoint/packcache"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/internal/support/replay"
)

// DefaultCacheSize is the disk budget of mirrors and stored packs together.
const DefaultCacheSize = 20 << 30

// State is what an endpoint keeps across changes of configuration.
type State struct {
	used         *replay.Ledger // behind another issuer
	shares       limits.Shares
	mirrors      *mirror.Store
	packs        *packcache.Cache
	repositories *repository.Cache
}

// OpenState opens the endpoint's folder.
func OpenState(dir string, cacheSize int64, log *zap.Logger) (*State, error) {
	if err := gitcmd.Check(); err != nil {
		return nil, err
	}
	if err := secrets.Load(); err != nil {
		return nil, err
	}
	mirrorBudget, packBudget := budgets(cacheSize)
	mirrors, err := mirror.Open(filepath.Join(dir, "cache"), mirrorBudget, log)
	if err != nil {
		return nil, fmt.Errorf("open the mirrors: %w", err)
	}
	packs, err := packcache.Open(filepath.Join(dir, "cache"), packBudget, log)
	if err != nil {
		return nil, fmt.Errorf("open the stored packs: %w", err)
	}
	used, err := replay.Open(filepath.Join(dir, "used"))
	if err != nil {
		return nil, fmt.Errorf("open the list of used grants: %w", err)
	}
	return &State{used: used, mirrors: mirrors, packs: packs, repositories: repository.NewCache(mirrors)}, nil
}

func budgets(cacheSize int64) (mirrors, packs int64) { return cacheSize - cacheSize/3, cacheSize / 3 }

// SetCacheSize changes the disk budget.
func (s *State) SetCacheSize(cacheSize int64) {
	mirrors, packs := budgets(cacheSize)
	s.mirrors.SetBudget(mirrors)
	s.packs.SetBudget(packs)
}

// Close ends the background work.
func (s *State) Close() error {
	s.packs.Close()
	s.mirrors.Close()
	return s.used.Close()
}
