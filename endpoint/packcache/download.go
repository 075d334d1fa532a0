package packcache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
)

// download is an upstream's answer on its way into a file, which clients read as it grows.
type download struct {
	started chan struct{}
	left    chan struct{} // closed when the client that caused the download has finished

	mu      sync.Mutex
	size    int64
	end     error         // io.EOF after a whole answer
	rest    io.Reader     // after the disk has failed: what the file lacks
	changed chan struct{} // closed and replaced at each change
}

func newDownload() *download {
	return &download{started: make(chan struct{}), left: make(chan struct{}), changed: make(chan struct{})}
}

func (d *download) leave() { close(d.left) }

func (d *download) begun() bool {
	select {
	case <-d.started:
		return true
	default:
		return false
	}
}

func (d *download) publish(grown int, end error, rest io.Reader) int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.size, d.end, d.rest = d.size+int64(grown), end, rest
	close(d.changed)
	d.changed = make(chan struct{})
	return d.size
}

// run copies body to out. If the disk fails, the first client takes over the rest of body.
func (d *download) run(ctx context.Context, out io.Writer, body io.Reader) (int64, error) {
	buf := make([]byte, 256<<10)
	for {
		n, readErr := body.Read(buf)
		written, err := out.Write(buf[:n])
		if !d.begun() {
			if err != nil {
				return 0, err // nobody has read anything, so all can still ask the upstream
			}
			close(d.started)
		}
		if err != nil {
			d.publish(written, err, io.MultiReader(bytes.NewReader(buf[written:n]), body))
			select {
			case <-d.left:
			case <-ctx.Done():
			}
			return 0, err
		}
		if size := d.publish(written, readErr, nil); errors.Is(readErr, io.EOF) {
			return size, nil
		} else if readErr != nil {
			return 0, readErr
		}
	}
}

func (d *download) follow(ctx context.Context, file *os.File, first bool) io.Reader {
	return &follower{d: d, ctx: ctx, file: file, first: first}
}

type follower struct {
	d      *download
	ctx    context.Context
	file   *os.File
	first  bool
	offset int64
}

func (f *follower) Read(p []byte) (int, error) {
	for {
		f.d.mu.Lock()
		size, end, rest, changed := f.d.size, f.d.end, f.d.rest, f.d.changed
		f.d.mu.Unlock()
		switch {
		case f.offset < size:
			n, err := f.file.Read(p[:min(int64(len(p)), size-f.offset)])
			f.offset += int64(n)
			return n, err
		case rest != nil && f.first:
			return rest.Read(p)
		case end != nil:
			return 0, end
		}
		select {
		case <-changed:
		case <-f.ctx.Done():
			return 0, f.ctx.Err()
		}
	}
}
