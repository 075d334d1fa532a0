//go:build unix

package install

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/tests/fulldisk"
)

// The receipt is the only copy of the file's first bytes, so it must outlive a restore that fails.
func TestFailedUninstallKeepsItsReceipt(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CLAUDE_CONFIG_DIR", dir)
	settings := file{path: filepath.Join(dir, "settings.json")}
	original := `{"env":{},  "note":"` + strings.Repeat("x", fulldisk.Limit) + `"}`
	if err := os.WriteFile(settings.path, []byte(original), 0o600); err != nil {
		t.Fatal(err)
	}
	options := Options{Harness: "claude-code", NoMCP: true, Home: local.Home(t.TempDir()), Program: "gitgrant"}
	if _, _, err := Install(options); err != nil {
		t.Fatal(err)
	}

	fulldisk.During(t, func() {
		if paths, err := Uninstall(options); !errors.Is(err, syscall.EFBIG) || len(paths) > 0 {
			t.Errorf("on a full disk, Uninstall returned %v, %v", paths, err)
		}
	})
	if _, err := os.Stat(settings.receiptPath()); err != nil {
		t.Fatalf("the receipt is lost: %v", err)
	}

	if _, err := Uninstall(options); err != nil {
		t.Fatal(err)
	}
	if text, err := settings.read(); err != nil || string(text) != original {
		t.Errorf("the file is not as it was (%v)", err)
	}
}
