// Package inspect works out what a push or a merge really does, with git's plumbing in a private quarantine.
//
// A ref gains every commit that its new tip reaches and its old tip does not, and the difference between the two
// trees. A new ref starts where it leaves the default branch. The package gives two accounts of that gain. The facts,
// which rules judge, leave out only the exemption for own branches. The details, which an approver reads, leave out
// nothing. Objects that no branch or tag of the upstream reaches are called fresh, and only they are scanned.
package inspect

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Limits bound what one push may unpack to.
type Limits struct {
	Objects      int
	ObjectSize   int64
	InflatedSize int64
}

// Unsent is an object that a push refers to, and that is neither in its pack nor in the mirror.
type Unsent struct{ ID gitwire.OID }

func (u Unsent) Error() string { return "the pack lacks " + string(u.ID) }

func tooLarge(limit int64) error {
	return refusal.Denied.Errorf("the push holds an object larger than the gateway's limit of %s; "+
		"remove it from the commits and push again", humanize.IBytes(uint64(limit)))
}

// maxAllocation bounds git's memory for one object. Git itself makes no delta of anything larger.
const maxAllocation = 512 << 20

// ExemptFunc asks the policy which of some updates are own branches, and which of the upstream's are guarded.
type ExemptFunc func(ctx context.Context, refs []review.RefFacts, branches []gitwire.RefName) (review.Exemption, error)

// Quarantine holds the objects of one push, beside the mirror that it borrows from.
type Quarantine struct {
	Repo   gitcmd.Repo
	Limits Limits
	// Refs are the upstream's branches and tags; the mirror holds them all.
	Refs          []gitwire.Ref
	DefaultBranch gitwire.RefName
	Exempt        ExemptFunc
	// Upload is the pushed pack, if there is one.
	Upload *io.SectionReader
	// LFS holds the content that came with the push.
	LFS map[lfs.Object]*io.SectionReader

	packName string               // of the upload, once it is indexed
	trial    map[gitwire.OID]bool // the commits that a trial merge has made
}

// git returns the repository with git's memory bounded.
func (q *Quarantine) git() gitcmd.Repo {
	return q.Repo.With("GIT_ALLOC_LIMIT=" + strconv.FormatInt(q.allocation()+1, 10))
}

// reader reads the quarantine, and the mirror behind it.
func (q *Quarantine) reader() objects.Reader { return objects.NewReader(q.git()) }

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
		return 0, refusal.Denied.Errorf("the pack is missing or cut short; push again")
	case count > q.Limits.Objects:
		return 0, refusal.Denied.Errorf("the push holds %d objects, over the gateway's limit of %d; "+
			"push the history in parts", count, q.Limits.Objects)
	case count == 0:
		return 0, nil
	}
	return count, q.index(ctx, io.NewSectionReader(q.Upload, 0, q.Upload.Size()))
}

// index checks each object and each link strictly.
func (q *Quarantine) index(ctx context.Context, pack io.Reader) error {
	out, err := q.git().Output(ctx, pack, "-c", "core.fsync=none", "index-pack", "--stdin", "--strict", "--fix-thin")
	if printed := strings.Fields(out); err == nil && len(printed) == 2 { // "pack" and its checksum
		q.packName = "pack-" + printed[1]
	}
	failure, ok := errors.AsType[*gitcmd.Error](err)
	switch {
	case !ok || strings.Contains(failure.Stderr, q.Repo.Dir) || strings.Contains(failure.Stderr, "No space left"):
		return err
	case strings.Contains(failure.Stderr, "attempting to allocate"):
		return tooLarge(min(q.Limits.ObjectSize, maxAllocation))
	}
	cause, _, _ := strings.Cut(failure.Stderr, "\n")
	id, lacks := strings.CutPrefix(cause, "fatal: did not receive expected object ")
	if lacks && gitwire.OID(id).Valid() {
		refused := refusal.Denied.Errorf("the push stands on the object %s, which neither it nor the upstream holds; "+
			"if the clone is shallow run git fetch --unshallow, and push again", id)
		return errors.Join(Unsent{gitwire.OID(id)}, refused, err)
	}
	return errors.Join(refusal.Denied.Errorf("the pack fails git's object checks (%s); "+
		"run git fsck, repair it and push again", safetext.Cut(cause, 300)), err)
}
