package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gitgrant/gitgrant/internal/api"
)

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// filled returns a store in which 100 changes were made at once, and every second one failed.
func filled(t *testing.T) *Store {
	s := open(t, filepath.Join(t.TempDir(), "a folder?.db"))
	t.Cleanup(func() { s.Close() })
	var writers sync.WaitGroup
	for n := range 100 {
		writers.Go(func() {
			want := []error{nil, os.ErrInvalid}[n%2]
			err := s.Write(func(tx *Tx) error {
				return errors.Join(tx.Audit(api.Entry{Event: api.EventGrant, User: "ada", Repo: "Acme/App"}), want)
			})
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
	writers.Wait()
	return s
}

func TestFailedChangeLeavesTheRestOfItsBatch(t *testing.T) {
	s := filled(t)
	if chain, err := s.VerifyChain(); err != nil || chain.Records != 50 || chain.Broken != "" {
		t.Fatalf("got %+v, %v", chain, err)
	}
	last, err := s.Records(api.AuditQuery{Limit: 2, Repo: "acme/APP"})
	if err != nil || len(last) != 2 || last[0].Seq != 49 || last[1].Seq != 50 {
		t.Fatalf("got %+v, %v", last, err)
	}
}

func TestVerifyFindsTampering(t *testing.T) {
	for statement, want := range map[string]string{
		`UPDATE audit SET entry = replace(entry, 'grant', 'refusal') WHERE seq = 7`:                      "record 7 was changed",
		`UPDATE audit SET person = 'bo' WHERE seq = 7`:                                                   "record 7 was changed",
		`DELETE FROM audit WHERE seq = 7`:                                                                "record 7 is missing",
		`DELETE FROM audit WHERE seq = 1`:                                                                "record 1 is missing",
		`UPDATE audit SET seq = -seq WHERE seq IN (7, 8); UPDATE audit SET seq = 15 + seq WHERE seq < 0`: "record 7 was changed or moved",
	} {
		s := filled(t)
		if _, err := s.statements.db.Exec(statement); err != nil {
			t.Fatal(err)
		}
		if chain, err := s.VerifyChain(); err != nil || !strings.Contains(chain.Broken, want) {
			t.Errorf("%s: got %+v, %v", statement, chain, err)
		}
	}
}

func TestNewerStoreIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	s := open(t, path)
	if _, err := s.statements.db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`); err != nil || s.Close() != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), "run the newer gitgrant") {
		t.Fatalf("got %v", err)
	}
}
