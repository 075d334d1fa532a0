package inspect

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// ErrMore means that the pushed pack holds more than has landed.
var ErrMore = errors.New("the pack holds objects that no landed tip reaches")

// HandOver gives the pushed pack and its index to another repository, which saves hashing every object again.
// It fails with ErrMore unless the landed tips reach all that the client sent.
func (in *Inspection) HandOver(ctx context.Context, landed []gitwire.OID, to gitcmd.Repo) error {
	isLanded := setOf(landed)
	for _, ref := range in.refs {
		if ref.newTip != "" && !isLanded[ref.New] {
			return ErrMore
		}
	}
	if in.q.packName == "" {
		return ErrMore
	}
	name := filepath.Join(in.git.PackDir(), in.q.packName)
	if err := in.checkAllFresh(ctx, name+".idx"); err != nil {
		return err
	}
	// Git sees a pack once it has an index, so that goes last.
	for _, suffix := range []string{".pack", ".idx"} {
		if err := moveSynced(name+suffix, filepath.Join(to.PackDir(), in.q.packName+suffix)); err != nil {
			return fmt.Errorf("move the pushed pack: %w", err)
		}
	}
	return nil
}

// checkAllFresh passes over the objects past the upload's end.
// Git has copied those from the mirror, as bases of deltas.
func (in *Inspection) checkAllFresh(ctx context.Context, indexName string) error {
	index, err := os.Open(indexName)
	if err != nil {
		return err
	}
	defer index.Close()
	end := in.q.Upload.Size() - int64(len(in.git.Format.Zero())/2)
	return in.git.Records(ctx, index, '\n', func(line string) error {
		var offset int64
		var id gitwire.OID
		if _, err := fmt.Sscan(line, &offset, &id); err != nil {
			return fmt.Errorf("git show-index answered %q", line)
		}
		if offset < end && !in.fresh[id] {
			return ErrMore
		}
		return nil
	}, "show-index", "--object-format="+string(in.git.Format))
}

func moveSynced(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(from, to)
}
