package notify

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A failed notice is tried again after a growing pause, and later ones wait behind it. A refused one is dropped.
func TestNoticesAreRetriedInOrder(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	s, err := store.Open(t.Context(), store.InFolder(t.TempDir()))
	must(t, err)
	defer s.Close()
	s.Now = func() time.Time { return now }
	for _, id := range []string{"first", "second"} {
		must(t, s.Write(t.Context(), func(tx *store.Tx) error {
			if err := tx.Audit(api.Entry{Event: api.EventHold}); err != nil {
				return err
			}
			return tx.AddNotice(api.Request{ID: id, State: api.Open})
		}))
	}

	var status atomic.Int64
	heard := make(chan string, 10)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body webhookBody
		_ = json.NewDecoder(r.Body).Decode(&body) // a bad body shows as a missing id
		heard <- body.Data.ID
		w.WriteHeader(int(status.Swap(http.StatusOK)))
	}))
	defer target.Close()
	sender := &Sender{
		Store: s, Targets: []Target{{Kind: Webhook, URL: target.URL, HTTP: target.Client()}}, Configured: now,
		Go: func(deliver func()) { deliver() }, Observe: func(bool) {}, Now: s.Now, Log: zap.NewNop(),
	}
	must(t, sender.Dispatch(t.Context())) // addresses the notices

	for n, step := range []struct {
		pause  time.Duration
		status int64
		want   []string
	}{
		{0, http.StatusServiceUnavailable, []string{"first"}},
		{time.Second, http.StatusTooManyRequests, []string{"first"}},
		{time.Second, http.StatusOK, nil},
		{time.Second, http.StatusGone, []string{"first", "second"}},
		{time.Hour, http.StatusOK, nil},
	} {
		now = now.Add(step.pause)
		status.Store(step.status)
		must(t, sender.Dispatch(t.Context()))
		var got []string
		for len(heard) > 0 {
			got = append(got, <-heard)
		}
		if !slices.Equal(got, step.want) {
			t.Fatalf("step %d: the target heard %q, want %q", n, got, step.want)
		}
	}
}
