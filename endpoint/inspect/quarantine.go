// Package inspect works out what a push really does, with git's plumbing in a private quarantine.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/lfs"
	"github.com/gitgrant/gitgrant/internal/safetext"
)

// Limits bound what one push may unpack to.
type Limits struct {
	Objects      int
	ObjectSize   int64
	InflatedSize int64
}

// Refusal is a fault of the push, worded for the agent.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

func tooLarge(limit int64) error {
	return refusef("the push holds an object larger than the gateway's limit of %s; remove it from the commits and push again", humanize.IBytes(uint64(limit)))
}

// maxAllocation bounds git's memory for one object. Git itself makes no delta of anything larger.
const maxAllocation = 512 << 20

// Quarantine holds the objects of one push, beside the mirror that it borrows from.
type Quarantine struct {
	Repo   gitcmd.Repo
	Limits Limits
	// Refs are the upstream's branches and tags; the mirror holds them all.
	Refs          []gitwire.Ref
	DefaultBranch gitwire.RefName
	// Upload is the pushed pack, if there is one.
	Upload *io.SectionReader
	// LFS holds the content that came with the push.
	LFS map[lfs.Object]*io.SectionReader
}

// git returns the repository with git's memory bounded.
func (q *Quarantine) git() gitcmd.Repo {
	return q.Repo.With("GIT_ALLOC_LIMIT=" + strconv.FormatInt(q.allocation()+1, 10))
}

// inSmallWindows bounds how much of the packs a command maps at once.
func inSmallWindows(args ...string) []string {
	return append([]string{"-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m"}, args...)
}

// allocation leaves room for git's own tables, however low the limit on objects is.
func (q *Quarantine) allocation() int64 {
	return min(max(q.Limits.ObjectSize, 16<<20, int64(q.Limits.Objects)*72), maxAllocation)
}

// unpack takes in the upload, and returns its number of objects.
func (q *Quarantine) unpack(ctx context.Context) (int, error) {
	if q.Upload == nil {
		return 0, nil
	}
	count, err := gitwire.PackObjects(q.Upload)
	switch {
	case err != nil:
		return 0, Refusal("the pack is missing or cut short; push again")
	case count > q.Limits.Objects:
		return 0, refusef("the push holds %d objects, over the gateway's limit of %d; push the history in parts", count, q.Limits.Objects)
	case count == 0:
		return 0, nil
	}
	return count, q.index(ctx, io.NewSectionReader(q.Upload, 0, q.Upload.Size()))
}

// index checks each object and each link strictly.
func (q *Quarantine) index(ctx context.Context, pack io.Reader) error {
	err := q.git().Run(ctx, pack, io.Discard, "-c", "core.fsync=none", "index-pack", "--stdin", "--strict", "--fix-thin")
	failure, ok := errors.AsType[*gitcmd.Error](err)
	switch {
	case !ok || strings.Contains(failure.Stderr, q.Repo.Dir) || strings.Contains(failure.Stderr, "No space left"):
		return err
	case strings.Contains(failure.Stderr, "attempting to allocate"):
		return tooLarge(min(q.Limits.ObjectSize, maxAllocation))
	}
	cause, _, _ := strings.Cut(failure.Stderr, "\n")
	return errors.Join(refusef("the pack fails git's object checks (%s); run git fsck, repair it and push again", safetext.Cut(cause, 300)), err)
}

// MergeBase returns where two commits last met, or "".
func (q *Quarantine) MergeBase(ctx context.Context, one, other gitwire.OID) (gitwire.OID, error) {
	return (&Inspection{git: q.git(), answers: map[string][]gitwire.OID{}}).mergeBase(ctx, one, other)
}
