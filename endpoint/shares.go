package endpoint

import (
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// share is what one machine has in use at this endpoint.
type share struct {
	transfers int
	spool     int64
}

// shares keeps one machine from taking all of an endpoint.
type shares struct {
	mu    sync.Mutex
	inUse map[string]share
}

func (s *shares) take(machine string, more share, limits Limits) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := share{s.inUse[machine].transfers + more.transfers, s.inUse[machine].spool + more.spool}
	switch {
	case more.transfers > 0 && next.transfers > limits.Transfers:
		return refusal.Limited.Errorf("this machine already has %d transfers under way, which is the limit; try again when some have ended", limits.Transfers)
	case more.spool > 0 && next.spool > limits.Spool:
		return refusal.Limited.Errorf("this machine's pushes under way take more than its limit of %s; push again when the others have ended", humanize.IBytes(uint64(limits.Spool)))
	}
	s.inUse[machine] = next
	return nil
}

func (s *shares) give(machine string, back share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inUse[machine] = (share{s.inUse[machine].transfers - back.transfers, s.inUse[machine].spool - back.spool}); s.inUse[machine] == (share{}) {
		delete(s.inUse, machine)
	}
}
