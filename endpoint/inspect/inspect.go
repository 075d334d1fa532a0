package inspect

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// maxFacts bounds the memory of one inspection, in about the bytes of its
// commits, paths, and pairs of a ref with either.
const maxFacts = 512 << 20

// bytesPerRecord is about what an id and its place in a map take.
const bytesPerRecord = 104

// Inspection is what was learned of a push.
type Inspection struct {
	Facts review.Facts
	// Refused holds the updates that cannot be judged, and so are not among the facts.
	Refused gitwire.Report

	q      *Quarantine
	git    gitcmd.Repo
	reader objects.Reader
	batch  objects.Batch // open during Inspect and Details
	spent  int

	refs       []*refState
	defaultTip gitwire.OID
	tangled    []review.RefFacts             // the updates for which the exemption was asked
	asked      bool                          // whether Facts.Exemption is the issuer's answer
	sources    []gitwire.OID                 // the tips from which an own branch may take what it likes
	parents    map[gitwire.OID][]gitwire.OID // of the commits that are new to the repository
	fresh      map[gitwire.OID]bool          // every object that is new to the repository
	answers    answers
	commitAt   map[gitwire.OID]int // places in Facts.Commits
	diffs      map[comparison][]fileChange
	pointers   map[gitwire.OID]lfs.Object // the new blobs that are LFS pointers
}

// answers holds what git has said of the history, by a hash of the question. Refs often share them.
type answers map[[sha256.Size]byte][]gitwire.OID

// refState is one update during inspection.
type refState struct {
	review.RefFacts
	oldTip, newTip gitwire.OID   // the commits behind Old and New; empty for none
	tags           []gitwire.OID // the tag objects between New and newTip
	roots          []gitwire.OID // the older commits on which the fresh ones stand
	// start is what the new tip is compared with: the old tip, or where a new ref leaves the default branch.
	start gitwire.OID
	// own is set where the exemption applies. The bases are then the newest commits of the sources in each tip.
	own                bool
	oldBases, newBases []gitwire.OID
	changes            []fileChange // behind Files
}

func (q *Quarantine) newInspection() *Inspection {
	return &Inspection{
		Refused: gitwire.Report{}, q: q, git: q.git(), reader: q.reader(),
		parents: map[gitwire.OID][]gitwire.OID{}, fresh: map[gitwire.OID]bool{}, answers: answers{},
		commitAt: map[gitwire.OID]int{}, diffs: map[comparison][]fileChange{}, pointers: map[gitwire.OID]lfs.Object{},
	}
}

// Inspect works out the facts of the updates. It calls packable, if given, as soon as Refused and Pack can be used.
func (q *Quarantine) Inspect(ctx context.Context, updates []gitwire.Update, packable func(*Inspection) error) (*Inspection, error) {
	in := q.newInspection()
	for _, ref := range q.Refs {
		if ref.Name == q.DefaultBranch {
			in.defaultTip = ref.ID
		}
	}
	stop, err := in.startReading(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()
	if err = in.listFresh(ctx, updates); err == nil && packable != nil {
		err = packable(in)
	}
	if err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{in.traceHistory, in.compareTrees, in.readContent} {
		if err := step(ctx); errors.Is(err, secrets.ErrTooMany) {
			return nil, refusal.Denied.Errorf("the push cannot be scanned, since %v; remove them and push again", err)
		} else if err != nil {
			return nil, err
		}
	}
	for _, ref := range in.refs {
		in.Facts.Refs = append(in.Facts.Refs, ref.RefFacts)
	}
	return in, nil
}

func (in *Inspection) startReading(ctx context.Context) (stop func(), err error) {
	in.batch, err = in.reader.Open(ctx)
	if err != nil {
		return nil, err
	}
	return in.batch.Close, nil
}

func (in *Inspection) spend(bytes int) error {
	in.spent += bytes
	if in.spent > maxFacts {
		return refusal.Denied.Errorf("the push has too many commits and changed paths to inspect at once; " +
			"push the history in parts, or fewer refs at a time")
	}
	return nil
}

// resolve finds the commit behind each old and new id.
func (in *Inspection) resolve(updates []gitwire.Update) error {
	kinds, targets := map[gitwire.OID]objects.Kind{}, map[gitwire.OID]gitwire.OID{}
	var pending []gitwire.OID
	for _, u := range updates {
		pending = append(pending, u.Old, u.New)
	}
	for len(pending) > 0 {
		ids := gitwire.Distinct(pending)
		pending = nil
		if err := in.batch.Each(ids, func(obj objects.Object) error {
			kinds[obj.ID] = obj.Kind
			if obj.Kind != objects.Tag {
				return nil
			}
			text, err := readText(obj)
			first, _, _ := strings.Cut(text, "\n")
			target := gitwire.OID(strings.TrimPrefix(first, "object "))
			targets[obj.ID] = target
			if kinds[target] == "" && target.Valid() {
				pending = append(pending, target)
			}
			if err != nil {
				return err
			}
			return in.spend(len(text))
		}); err != nil {
			return err
		}
	}
	peel := func(id gitwire.OID) (commit gitwire.OID, tags []gitwire.OID) {
		for ; kinds[id] == objects.Tag; id = targets[id] {
			tags = append(tags, id)
		}
		if kinds[id] != objects.Commit {
			return "", tags
		}
		return id, tags
	}
	for _, u := range updates {
		ref := &refState{RefFacts: review.RefFacts{Update: u, Change: review.PossibleChanges(u)[0]}}
		ref.oldTip, _ = peel(u.Old)
		ref.newTip, ref.tags = peel(u.New)
		switch {
		case !u.Old.IsZero() && kinds[u.Old] == objects.Missing:
			return missingFromMirror(u.Old)
		case u.New.IsZero():
			in.refs = append(in.refs, ref)
		case kinds[u.New] == objects.Missing:
			in.Refused[u.Ref] = "the push lacks the object " + u.New.Short() + "; fetch, then push again"
		case ref.newTip == "" || u.Ref.IsBranch() && ref.newTip != u.New:
			in.Refused[u.Ref] = "only commits and tags of commits can be inspected; point the ref at a commit"
		default:
			in.refs = append(in.refs, ref)
		}
		if err := in.spend(64 * len(ref.tags)); err != nil {
			return err
		}
	}
	return nil
}
