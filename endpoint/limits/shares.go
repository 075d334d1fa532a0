package limits

import (
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
)

// Share is what one machine has in use at this endpoint.
type Share struct {
	Transfers int
	Spool     int64
}

// Shares keeps one machine from taking all of an endpoint. The zero value is ready for use.
type Shares struct {
	mu    sync.Mutex
	inUse map[string]Share
}

// Take adds to a machine's share, unless that would pass a limit.
func (s *Shares) Take(machine string, more Share, limits Limits) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.inUse[machine]
	next.Transfers += more.Transfers
	next.Spool += more.Spool
	switch {
	case more.Transfers > 0 && next.Transfers > limits.Transfers:
		return refusal.Limited.Errorf("this machine already has %d transfers under way, which is the limit; "+
			"try again when some have ended", limits.Transfers)
	case more.Spool > 0 && next.Spool > limits.Spool:
		return refusal.Limited.Errorf("this machine's pushes under way take more than its limit of %s; "+
			"push again when the others have ended", humanize.IBytes(uint64(limits.Spool)))
	}
	if s.inUse == nil {
		s.inUse = map[string]Share{}
	}
	s.inUse[machine] = next
	return nil
}

// Give returns what was taken.
func (s *Shares) Give(machine string, back Share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := s.inUse[machine]
	left.Transfers -= back.Transfers
	left.Spool -= back.Spool
	if left == (Share{}) {
		delete(s.inUse, machine)
		return
	}
	s.inUse[machine] = left
}
