package receive

import (
	"context"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
)

// spool is an upload on disk: the pack, and then the content of each LFS object.
// It counts toward its machine's share.
type spool struct {
	ctx     context.Context // of the request
	machine string
	shares  *limits.Shares
	limits  limits.Limits

	file    *os.File
	size    int64
	pack    *io.SectionReader
	objects map[lfs.Object]*io.SectionReader
}

func (s *spool) Write(p []byte) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	if err := s.shares.Take(s.machine, limits.Share{Spool: int64(len(p))}, s.limits); err != nil {
		return 0, err
	}
	s.size += int64(len(p))
	return s.file.Write(p)
}

func (s *spool) close() {
	s.file.Close()
	s.shares.Give(s.machine, limits.Share{Spool: s.size})
}

func (p *push) spool(body pktline.Reader) (_ *spool, err error) {
	var objects []lfs.Object
	if p.x.Request.Header.Get(lfs.Header) != "" {
		objects, err = lfs.ReadList(body)
		if err != nil {
			return nil, refusal.Denied.Errorf("%s", err.Error())
		}
	}
	lfsSize := lfs.TotalSize(objects)
	if lfsSize > p.server.Limits.LFSSize {
		return nil, refusal.Denied.Errorf("the push's LFS objects are larger than the gateway's limit of %s; "+
			"push the history in parts", humanize.IBytes(uint64(p.server.Limits.LFSSize)))
	}
	s := &spool{
		ctx: p.x.Context(), machine: p.x.Machine(), shares: p.server.Shares, limits: p.server.Limits,
		objects: map[lfs.Object]*io.SectionReader{},
	}
	s.file, err = p.server.TempFile()
	if err != nil {
		return nil, err
	}
	limit := p.server.Limits.PushSize
	_, err = io.CopyBuffer(s, io.LimitReader(body, limit+lfsSize+1), make([]byte, 256<<10))
	if s.size > limit+lfsSize {
		err = refusal.Denied.Errorf("the push is larger than the gateway's limit of %s; "+
			"push the history in parts, or leave out large files", humanize.IBytes(uint64(limit)))
	}
	if err == nil {
		err = s.divide(objects, s.size-lfsSize)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	p.x.Note(zap.Int64("pack_bytes", s.pack.Size()))
	return s, nil
}

func (s *spool) divide(objects []lfs.Object, packSize int64) error {
	if packSize < 0 {
		return refusal.Denied.Errorf("the upload is cut short; push again")
	}
	s.pack = io.NewSectionReader(s.file, 0, packSize)
	offset := packSize
	for _, object := range objects {
		content := io.NewSectionReader(s.file, offset, object.Size)
		if err := object.Copy(io.Discard, content); err != nil {
			return refusal.Denied.Errorf("%s", err.Error()+"; run git lfs fsck, and push again")
		}
		s.objects[object], offset = content, offset+object.Size
	}
	return nil
}
