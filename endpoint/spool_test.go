//go:build unix

package endpoint

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/tests/fulldisk"
)

// However an upload ends, its machine gets its whole share back.
func TestFailedSpoolReturnsItsShare(t *testing.T) {
	state := &State{shares: shares{inUse: map[string]share{}}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := &call{r: httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil), claims: &grant.Claims{}}
	c.Endpoint = New(Config{}, state)
	file, err := os.CreateTemp(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	s := &spool{call: c, file: file}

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
	if len(state.shares.inUse) > 0 {
		t.Errorf("still in use: %v", state.shares.inUse)
	}
}
