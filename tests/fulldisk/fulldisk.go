//go:build unix

// Package fulldisk makes writes fail halfway, as they do on a full disk.
package fulldisk

import (
	"syscall"
	"testing"
)

// Limit is the size past which no file grows. It is high so that go test can still write its own log.
const Limit = 8 << 20

// During runs step with Limit in force. That holds for the whole process, so the test must not be parallel.
func During(t *testing.T, step func()) {
	t.Helper()
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: Limit, Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before); err != nil {
			t.Fatal(err)
		}
	}()
	step()
}
