package endpoint

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// spool is an upload on disk: the pack, and then the content of each LFS object. It counts toward its machine's share.
type spool struct {
	call    *call
	file    *os.File
	size    int64
	pack    *io.SectionReader
	objects map[lfs.Object]*io.SectionReader
}

func (s *spool) Write(p []byte) (int, error) {
	c := s.call
	if err := context.Cause(c.r.Context()); err != nil {
		return 0, err
	}
	if err := c.shares.take(c.machine(), share{spool: int64(len(p))}, c.Limits); err != nil {
		return 0, err
	}
	s.size += int64(len(p))
	return s.file.Write(p)
}

func (s *spool) close() {
	s.file.Close()
	s.call.shares.give(s.call.machine(), share{spool: s.size})
}

func (p *push) spool(body pktline.Reader) (_ *spool, err error) {
	var objects []lfs.Object
	if p.r.Header.Get(lfs.Header) != "" {
		if objects, err = lfs.ReadList(body); err != nil {
			return nil, inspect.Refusal(err.Error())
		}
	}
	lfsSize := lfs.TotalSize(objects)
	if lfsSize > p.Limits.LFSSize {
		return nil, inspect.Refusal(fmt.Sprintf("the push's LFS objects are larger than the gateway's limit of %s; push the history in parts", humanize.IBytes(uint64(p.Limits.LFSSize))))
	}
	s := &spool{call: p.call, objects: map[lfs.Object]*io.SectionReader{}}
	if s.file, err = p.mirrors.TempFile(); err != nil {
		return nil, err
	}
	limit := p.Limits.PushSize
	if _, err = io.CopyBuffer(s, io.LimitReader(body, limit+lfsSize+1), make([]byte, 256<<10)); s.size > limit+lfsSize {
		err = inspect.Refusal(fmt.Sprintf("the push is larger than the gateway's limit of %s; push the history in parts, or leave out large files", humanize.IBytes(uint64(limit))))
	}
	if err == nil {
		err = s.divide(objects, s.size-lfsSize)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	p.note(zap.Int64("pack_bytes", s.pack.Size()))
	return s, nil
}

func (s *spool) divide(objects []lfs.Object, packSize int64) error {
	if packSize < 0 {
		return inspect.Refusal("the upload is cut short; push again")
	}
	s.pack = io.NewSectionReader(s.file, 0, packSize)
	offset := packSize
	for _, object := range objects {
		content := io.NewSectionReader(s.file, offset, object.Size)
		if err := object.Copy(io.Discard, content); err != nil {
			return inspect.Refusal(err.Error() + "; run git lfs fsck, and push again")
		}
		s.objects[object], offset = content, offset+object.Size
	}
	return nil
}
