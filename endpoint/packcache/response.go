package packcache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

const responseName = "response"

func (r *Request) responseKey() string { return r.key("response", digest(r.command.Args)) }

// Response returns the ordinary answer to a fetch. After an error the caller asks the upstream itself.
func (c *Cache) Response(ctx context.Context, r *Request) (io.ReadCloser, error) {
	it, first := c.obtain(r, r.responseKey(), func(ctx context.Context, it *item) ([]string, error) {
		path := filepath.Join(it.Dir, responseName)
		if r.Mirror.Warm() {
			err := r.fromMirror(ctx, path)
			if err == nil {
				return []string{path}, nil
			}
			c.log.Warn("the mirror failed; asking the upstream", zap.String("repo", r.Remote.Key), zap.Error(err))
		}
		return []string{path}, r.fromUpstream(ctx, it, path)
	})
	e := it.Value
	release := func() {
		if first {
			e.live.leave()
		}
		it.Release()
	}
	var err error
	select {
	case <-ctx.Done():
		err = ctx.Err()
	case <-e.done:
	case <-e.live.started:
	}
	live := e.live.begun() && (first || !e.finished())
	if err == nil && !live {
		err = awaitIntact(ctx, it)
	}
	var file *os.File
	if err == nil {
		file, err = os.Open(filepath.Join(it.Dir, responseName))
	}
	if err != nil {
		release()
		return nil, err
	}
	response := readCloser{file, func() { file.Close(); release() }}
	if live {
		response.Reader = e.live.follow(ctx, file, first)
	}
	return response, nil
}

type readCloser struct {
	io.Reader
	close func()
}

func (r readCloser) Close() error {
	r.close()
	return nil
}

// fromMirror writes the whole answer before anyone reads it, so that a failure can still fall back.
func (r *Request) fromMirror(ctx context.Context, path string) error {
	return r.inView(ctx, func(view gitcmd.Repo) error {
		out, err := os.Create(path)
		if err != nil {
			return err
		}
		err = view.With("GIT_PROTOCOL=version=2").Run(ctx, bytes.NewReader(r.command.Encode()), out, "upload-pack", "--stateless-rpc", view.Dir)
		closeErr := out.Close()
		return errors.Join(err, closeErr)
	})
}

// fromUpstream passes the upstream's answer on as it comes. A whole clone then fills the mirror for free.
func (r *Request) fromUpstream(ctx context.Context, it *item, path string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer out.Close()
	body, err := r.Remote.Command(ctx, r.command)
	if err != nil {
		return err
	}
	defer body.Close()
	size, err := it.Value.live.run(ctx, out, body)
	if err != nil {
		return err
	}
	if err := readPack(path, io.Discard, func(pack io.Reader) error { _, err := io.Copy(io.Discard, pack); return err }); err != nil {
		return err
	}
	if !r.whole {
		r.Mirror.Missed(r.history())
		return nil
	}
	file, pack, err := openPack(path, io.Discard)
	if err == nil {
		// The client is still indexing, at some MB a second.
		delay := min(100*time.Millisecond+time.Duration(size/5e3)*time.Millisecond, time.Minute)
		r.Mirror.Absorb(mirror.FromPack(pack), delay, r.wants, func() { file.Close() })
	}
	return err
}

var errNoPack = errors.New("the response has no pack")

// openPack copies the sections of a stored response that precede its pack to head, and returns the pack.
func openPack(path string, head io.Writer) (*os.File, io.Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	packets := pktline.NewReader(file)
	hasPack, err := gitwire.CopyUntilPack(head, packets)
	if err == nil && !hasPack {
		err = errNoPack
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, packets.Data(io.Discard), nil
}

func readPack(path string, head io.Writer, read func(io.Reader) error) error {
	file, pack, err := openPack(path, head)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(pack)
}
