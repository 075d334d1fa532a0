package gate

import (
	"slices"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// A denial must reach a ref whose name the request holds masked, even where policy no longer holds that ref.
func TestStoredRequestCoversItsMaskedRefs(t *testing.T) {
	updates := []gitwire.Update{
		{Ref: "refs/heads/main", New: "1"}, {Ref: "refs/heads/a/key", New: "2"},
		{Ref: "refs/heads/a/other", New: "3"}, {Ref: "refs/heads/b", New: "2"},
	}
	stored := []api.UpdateEntry{{Update: updates[0]}, {Update: gitwire.Update{Ref: "refs/heads/a/[secret]", New: "2"}}}
	if got := storedAs(updates, stored); !slices.Equal(got, updates[:2]) {
		t.Errorf("got %v", got)
	}
}
