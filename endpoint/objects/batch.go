package objects

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// gitBatch reads through one git cat-file process.
type gitBatch struct{ process *gitcmd.Process }

func (g gitReader) Open(ctx context.Context) (Batch, error) {
	process, err := g.repo.Start(ctx, nil, gitcmd.InSmallWindows("cat-file", "--batch")...)
	if err != nil {
		return nil, err
	}
	return gitBatch{process}, nil
}

func (b gitBatch) Close() { b.process.Kill() }

func (b gitBatch) Each(ids []gitwire.OID, read func(Object) error) error {
	go func() {
		w := bufio.NewWriter(b.process.In)
		for _, id := range ids {
			_, _ = w.WriteString(string(id) + "\n") // a failure shows as missing output
		}
		_ = w.Flush()
	}()
	for _, id := range ids {
		if err := b.next(id, read); err != nil {
			return err
		}
	}
	return nil
}

func (b gitBatch) next(id gitwire.OID, read func(Object) error) error {
	out := b.process.Out
	header, err := out.ReadString('\n')
	if err != nil {
		return b.failure(err)
	}
	fields := strings.Fields(header)
	if len(fields) < 2 || fields[0] != string(id) {
		return fmt.Errorf("git cat-file answered %q for %s", header, id)
	}
	content, exists := &io.LimitedReader{R: out}, len(fields) == 3
	if exists {
		content.N, err = strconv.ParseInt(fields[2], 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file answered %q for %s", header, id)
		}
	}
	err = read(Object{ID: id, Kind: Kind(fields[1]), Size: content.N, Content: content})
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return b.failure(err)
	}
	if err != nil || !exists {
		return err
	}
	if _, err := out.Discard(int(content.N) + 1); err != nil {
		return b.failure(err)
	}
	return nil
}

// failure prefers what git said to the broken pipe that followed.
func (b gitBatch) failure(err error) error { return errors.Join(b.process.Wait(), err) }
