//go:build unix

package receive

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/tests/fulldisk"
)

// However an upload ends, its machine gets its whole share back.
func TestFailedSpoolReturnsItsShare(t *testing.T) {
	shares, bounds := new(limits.Shares), limits.Limits{}.WithDefaults()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	s := &spool{ctx: ctx, shares: shares, limits: bounds, file: file}

	fulldisk.During(t, func() {
		if _, err := s.Write(make([]byte, fulldisk.Limit+1)); !errors.Is(err, syscall.EFBIG) {
			t.Errorf("a write to a full disk returned %v", err)
		}
	})
	cancel()
	if _, err := s.Write([]byte("late")); !errors.Is(err, context.Canceled) {
		t.Errorf("a write after the request's end returned %v", err)
	}
	s.close()
	if err := shares.Take("", limits.Share{Spool: bounds.Spool}, bounds); err != nil {
		t.Errorf("some of the share is still in use: %v", err)
	}
}
