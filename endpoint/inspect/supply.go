package inspect

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// Pointed is where the history of one ref points to an LFS object.
type Pointed struct {
	Ref    gitwire.Ref
	places []place
}

type place struct {
	commit gitwire.OID
	path   string
}

// FindPointers searches the upstream's history for pointers to the objects. Each object
// is put down to one ref, from the first of the groups that has a pointer to it.
func (q *Quarantine) FindPointers(
	ctx context.Context, lfsObjects []lfs.Object, groups ...[]gitwire.Ref,
) (map[lfs.Object]*Pointed, error) {
	found, wanted := map[lfs.Object]*Pointed{}, lfs.SetOf(lfsObjects)
	var searched []gitwire.OID
	for _, group := range groups {
		if len(group) == 0 || len(wanted) == 0 {
			continue
		}
		revisions := objects.Range{Stops: searched}
		for _, ref := range group {
			revisions.Tips = append(revisions.Tips, ref.ID)
		}
		searched = append(searched, revisions.Tips...)
		blobs, err := q.pointerBlobs(ctx, revisions, wanted)
		if err != nil {
			return nil, err
		}
		if err := q.placeBlobs(ctx, revisions, group, blobs, found); err != nil {
			return nil, err
		}
		maps.DeleteFunc(wanted, func(o lfs.Object, _ bool) bool { return found[o] != nil })
	}
	return found, nil
}

// pointerBlobs reads every small blob, since one object can be pointed to in many spellings.
func (q *Quarantine) pointerBlobs(
	ctx context.Context, revisions objects.Range, wanted map[lfs.Object]bool,
) (map[gitwire.OID]lfs.Object, error) {
	ids, err := q.reader().SmallBlobs(ctx, revisions, lfs.MaxPointer)
	if err != nil {
		return nil, err
	}
	blobs := map[gitwire.OID]lfs.Object{}
	return blobs, q.readEach(ctx, ids, func(obj objects.Object) error {
		if obj.Kind != objects.Blob || obj.Size > lfs.MaxPointer {
			return nil
		}
		text, err := readText(obj)
		if object, ok := lfs.ParsePointer(text); ok && wanted[object] {
			blobs[obj.ID] = object
		}
		return err
	})
}

func (q *Quarantine) readEach(ctx context.Context, ids []gitwire.OID, read func(objects.Object) error) error {
	batch, err := q.reader().Open(ctx)
	if err != nil {
		return err
	}
	defer batch.Close()
	return batch.Each(ids, read)
}

// placeBlobs notes each commit and path at which one of the blobs enters the history.
func (q *Quarantine) placeBlobs(
	ctx context.Context, revisions objects.Range, refs []gitwire.Ref,
	blobs map[gitwire.OID]lfs.Object, found map[lfs.Object]*Pointed,
) error {
	if len(blobs) == 0 {
		return nil
	}
	refAt := map[string]gitwire.Ref{}
	for _, ref := range slices.Backward(refs) {
		refAt[string(ref.ID)] = ref
	}
	var commit, tip, blob string // a change's blob comes just before its path
	return q.git().Records(ctx, gitcmd.Revs(revisions.Tips, revisions.Stops...), 0, func(record string) error {
		switch trimmed := strings.TrimSpace(record); {
		case blob != "":
			object, isPointer := blobs[gitwire.OID(blob)]
			blob = ""
			if !isPointer {
				return nil
			}
			if found[object] == nil {
				found[object] = &Pointed{Ref: refAt[tip]}
			}
			found[object].places = append(found[object].places, place{gitwire.OID(commit), record})
		case strings.HasPrefix(trimmed, ":"):
			fields := strings.Fields(trimmed) // they end in the new id and the status
			blob = fields[max(len(fields)-2, 0)]
		case trimmed != "":
			commit, tip, _ = strings.Cut(trimmed, " ")
		}
		return nil
	}, "log", "--stdin", "--source", "--format=%H %S", "--raw", "-z", "-c", "--root", "--no-renames", "--no-abbrev")
}

// Supply is a push that moves no ref, and only brings content for pointers that the upstream already has.
type Supply struct {
	// Facts tell it as if each ref gained the commits that point to the content, with only those files.
	Facts review.Facts

	content    map[lfs.Object]*io.SectionReader
	lfsObjects []lfs.Object // the one that each of the commits points to
}

// InspectSupply scans the content in q.LFS, each object of which must be among those found.
func (q *Quarantine) InspectSupply(
	ctx context.Context, updates []gitwire.Update, found map[lfs.Object]*Pointed,
) (*Supply, error) {
	lfsObjects := slices.SortedFunc(maps.Keys(found), func(a, b lfs.Object) int {
		return strings.Compare(a.String(), b.String())
	})
	matches, err := q.scanSupply(ctx, found)
	if err != nil {
		return nil, err
	}
	facts := review.Facts{Supplied: lfsObjects}
	var ids []gitwire.OID
	var pointed []lfs.Object
	for _, u := range updates {
		ref := review.RefFacts{Update: u, Change: review.PossibleChanges(u)[0]}
		for _, object := range lfsObjects {
			if found[object].Ref.Name != u.Ref {
				continue
			}
			for _, at := range found[object].places {
				commit := review.Commit{ID: at.commit, Files: []review.File{{Path: at.path, Size: object.Size}}}
				for _, m := range matches[object.String()] {
					commit.Findings = append(commit.Findings, finding(m, at.commit, at.path, m.Line))
				}
				ref.Commits = append(ref.Commits, len(facts.Commits))
				facts.Commits = append(facts.Commits, commit)
				ids = append(ids, at.commit)
				pointed = append(pointed, object)
			}
		}
		facts.Refs = append(facts.Refs, ref)
	}
	parsed := map[gitwire.OID]review.Commit{}
	err = q.readEach(ctx, gitwire.Distinct(ids), func(obj objects.Object) error {
		text, err := readText(obj)
		parsed[obj.ID] = parseCommit(obj.ID, text)
		return err
	})
	for n := range facts.Commits {
		c := &facts.Commits[n]
		c.Author, c.Email, c.Message = parsed[c.ID].Author, parsed[c.ID].Email, parsed[c.ID].Message
	}
	return &Supply{facts, q.LFS, pointed}, err
}

func (q *Quarantine) scanSupply(
	ctx context.Context, found map[lfs.Object]*Pointed,
) (map[string][]secrets.Match, error) {
	scanner, err := secrets.NewScanner[string](ctx)
	if err != nil {
		return nil, err
	}
	for object, pointed := range found {
		var paths []string
		for _, at := range pointed.places {
			paths = append(paths, at.path)
		}
		content := secrets.Content{ID: object.String(), Paths: paths}
		err = scanner.Scan(content.ID, content, io.NewSectionReader(q.LFS[object], 0, object.Size), object.Size)
		if err != nil {
			break
		}
	}
	matches, waitErr := scanner.Wait()
	if err != nil {
		return nil, err
	}
	return matches, waitErr
}

// Outdated reports false, since the facts of a supply leave nothing out.
func (*Supply) Outdated(context.Context) (bool, error) { return false, nil }

// Details shows each file that gets its content as if it were new.
func (s *Supply) Details(ctx context.Context, refs []gitwire.RefName) ([]review.Detail, error) {
	budget := patch.NewBudget()
	var details []review.Detail
	var sets []*diffSet
	for _, ref := range s.Facts.Refs {
		if !slices.Contains(refs, ref.Ref) {
			continue
		}
		set, err := s.writeDiff(ctx, ref, budget)
		if err != nil {
			return nil, err
		}
		paths := slices.Sorted(maps.Keys(pathsOf(set.changes[comparison{}])))
		sets = append(sets, set)
		details = append(details, review.Detail{
			Update: ref.Update, Change: ref.Change, Findings: s.Facts.AllFindings(ref),
			Files: review.Listing[string]{Items: paths, Total: len(paths)},
		})
	}
	budget.Settle()
	for n, set := range sets {
		details[n].Diff, details[n].DiffCut = set.text(comparison{})
	}
	return details, nil
}

// writeDiff returns the ref's one diff, under the zero comparison.
func (s *Supply) writeDiff(ctx context.Context, ref review.RefFacts, budget *patch.Budget) (*diffSet, error) {
	var changes []fileChange
	lfsObjects := map[versions]lfs.Object{}
	for _, at := range ref.Commits {
		change := fileChange{
			path: s.Facts.Commits[at].Files[0].Path, oldMode: patch.Absent, newMode: patch.Plain,
			before: []gitwire.OID{gitwire.SHA256.Zero()}, after: gitwire.OID(s.lfsObjects[at].OID),
		}
		if _, listed := lfsObjects[change.versions()]; !listed {
			lfsObjects[change.versions()] = s.lfsObjects[at]
			changes = append(changes, change)
		}
	}
	set := newDiffSet(map[comparison][]fileChange{{}: changes})
	set.list(comparison{}, 1, maxHeaders)
	for v, file := range set.files {
		object := lfsObjects[v]
		view, err := patch.Read(io.NewSectionReader(s.content[object], 0, object.Size), object.Size)
		if err != nil {
			return nil, err
		}
		if err := file.compare(ctx, patch.View{}, view, budget); err != nil {
			return nil, err
		}
	}
	return set, nil
}
