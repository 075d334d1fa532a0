package lfsagent

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/gitgrant/gitgrant/internal/git/lfs"
)

const outboxPrefix = "gitgrant-push-"

// Outbox is where the agent lists objects for the helper of a push that is under way. It is a folder in the
// git directory with a small file for each object, and a lock that shows that its helper is still alive.
type Outbox struct {
	dir     string
	lock    *flock.Flock
	closing sync.Once
}

// OpenOutbox never fails a push: where there is no outbox, the agent says so if it has anything to list.
func OpenOutbox(gitDir string) *Outbox {
	o := new(Outbox)
	if dir, err := os.MkdirTemp(gitDir, outboxPrefix); err == nil {
		o.dir, o.lock = dir, flock.New(filepath.Join(dir, "lock"))
		_ = o.lock.Lock()
	}
	return o
}

// Close removes the outbox.
func (o *Outbox) Close() {
	o.closing.Do(func() {
		if o.dir != "" {
			o.lock.Close()
			os.RemoveAll(o.dir)
		}
	})
}

// Files are objects, each with the path of its content.
type Files struct {
	objects []lfs.Object
	paths   []string
}

// Take returns what was listed, and closes the outbox.
func (o *Outbox) Take() (files Files) {
	defer o.Close()
	entries, _ := os.ReadDir(o.dir) // there may be no outbox
	for _, entry := range entries {
		if object, err := lfs.ParseObject(entry.Name()); err == nil {
			path, _ := os.ReadFile(filepath.Join(o.dir, entry.Name())) // Send reports a path that is wrong
			files.objects, files.paths = append(files.objects, object), append(files.paths, string(path))
		}
	}
	return files
}

// List returns what precedes the push.
func (f Files) List() []byte { return lfs.EncodeList(f.objects) }

// Send writes the contents. After a failure the gateway finds them short, and refuses the push.
func (f Files) Send(w io.Writer) error {
	out := bufio.NewWriterSize(w, 256<<10)
	for i, object := range f.objects {
		file, err := os.Open(f.paths[i])
		if err != nil {
			return err
		}
		_, err = io.CopyN(out, file, object.Size)
		if file.Close(); err != nil {
			return err
		}
	}
	return out.Flush()
}

// openOutboxes returns those of the pushes under way, and removes those of killed ones.
func openOutboxes(gitDir string) (dirs []string) {
	entries, _ := os.ReadDir(gitDir) // git has just named it
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), outboxPrefix) {
			continue
		}
		dir := filepath.Join(gitDir, entry.Name())
		lock := flock.New(filepath.Join(dir, "lock"))
		free, err := lock.TryRLock()
		if lock.Close(); err == nil && !free {
			dirs = append(dirs, dir)
		} else if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			os.RemoveAll(dir)
		}
	}
	return dirs
}
