package replay

import (
	"os"
	"testing"
	"time"
)

func TestUseHoldsAcrossRestartUntilExpiry(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []bool{true, false} {
		ledger, err := Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		if first, err := ledger.Use("live", time.Now().Add(time.Minute)); first != want || err != nil {
			t.Fatalf("first use: got %v, %v", first, err)
		}
		used := func(id string) bool { found, err := ledger.Used(id); return found || err != nil }
		if _, err := ledger.Use("old", time.Now().Add(-time.Hour)); err != nil || used("other") || used("old") {
			t.Fatalf("an expired or unused id counts as used: %v", err)
		}
		if files, _ := os.ReadDir(dir); len(files) != 1 || ledger.Close() != nil {
			t.Fatalf("files left: %v", files)
		}
	}
}
