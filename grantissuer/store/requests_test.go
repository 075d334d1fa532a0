package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// Other people's newer requests do not push somebody's own out of their list.
func testLatestRequests(t *testing.T, empty func() Location) {
	s := open(t, empty())
	must(t, s.Write(t.Context(), func(tx *Tx) error {
		for n, user := range []string{"ada", "ada", "ada", "bo", "bo", "bo"} {
			request := api.Request{ID: fmt.Sprint(n), User: user, State: api.Used, Created: time.Unix(int64(n+1), 0)}
			if err := tx.AddRequest(request, request.ID, nil); err != nil {
				return err
			}
		}
		return nil
	}))
	own, err := s.Read(t.Context()).LatestRequests(2, func(r api.Request) bool { return r.User == "ada" })
	if err != nil || len(own) != 2 || own[0].ID != "2" || own[1].ID != "1" {
		t.Fatalf("got %+v, %v", own, err)
	}
}
