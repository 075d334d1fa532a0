package packcache

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// fillingDisk takes so many bytes and no more.
type fillingDisk struct {
	file *os.File
	room int
}

func (d *fillingDisk) Write(p []byte) (int, error) {
	n, _ := d.file.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func TestFirstClientOutlivesAFullDisk(t *testing.T) {
	want, path := bytes.Repeat([]byte("0123456789"), 100_000), filepath.Join(t.TempDir(), "response")
	out, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	d, ended := newDownload(), make(chan error)
	go func() { _, err := d.run(t.Context(), &fillingDisk{out, 300_001}, bytes.NewReader(want)); ended <- err }()
	read := func(first bool) ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		return io.ReadAll(d.follow(t.Context(), file, first))
	}
	if got, err := read(true); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the first client got %d bytes, %v", len(got), err)
	}
	if _, err := read(false); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a follower took a cut answer for a whole one: %v", err)
	}
	if d.leave(); <-ended == nil {
		t.Error("the cut answer would be stored")
	}
}
