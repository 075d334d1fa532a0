package inspect

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/git/lfs"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

const (
	// maxHeaders bounds the lines that name the files in one request's diffs: about 30,000 files.
	maxHeaders = 6 << 20
	// maxCompared bounds the content that is read for them. The smallest files are read first.
	maxCompared = 1 << 30
)

// diffSet holds the diffs of one request. Refs and commits that make the same change share its work.
type diffSet struct {
	changes map[comparison][]fileChange
	listed  map[comparison]int // how many of its changes a diff has room to name
	files   map[versions]*fileDiff
}

type versions struct{ before, after patch.Version }

type fileDiff struct {
	versions
	copies int
	binary bool
	hunks  *patch.Text // nil where the file is too large to compare
}

func (c fileChange) versions() versions {
	return versions{
		before: patch.Version{Path: cmp.Or(c.renamedFrom, c.path), Mode: c.oldMode, ID: c.before[0]},
		after:  patch.Version{Path: c.path, Mode: c.newMode, ID: c.after},
	}
}

func newDiffSet(changes map[comparison][]fileChange) *diffSet {
	return &diffSet{changes: changes, listed: map[comparison]int{}, files: map[versions]*fileDiff{}}
}

func (s *diffSet) shown(c comparison) []fileChange { return s.changes[c][:s.listed[c]] }

// text returns one diff, and whether any of it is left out.
func (s *diffSet) text(c comparison) (text string, cut bool) {
	var out strings.Builder
	for _, change := range s.shown(c) {
		file := s.files[change.versions()]
		hunks := review.CutMark + "the file is too large to compare\n"
		if file.hunks != nil {
			hunks = file.hunks.String()
		}
		cut = cut || file.hunks == nil || file.hunks.Cut()
		out.WriteString(patch.Header(file.before, file.after))
		out.WriteString(patch.Names(file.before, file.after, file.binary, hunks != ""))
		out.WriteString(hunks)
	}
	return out.String(), cut || s.listed[c] < len(s.changes[c])
}

// writeDiffs compares each ref as a whole, and each listed commit by itself.
func (d *description) writeDiffs(ctx context.Context) (*diffSet, error) {
	stored, err := d.chooseComparisons(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := d.listChanges(ctx, stored)
	if err != nil {
		return nil, err
	}
	s := newDiffSet(changes)
	copies := map[comparison]int{}
	for _, c := range stored {
		copies[c]++
	}
	room := maxHeaders
	for _, c := range stored {
		if _, done := s.listed[c]; !done {
			room = s.list(c, copies[c], room)
		}
	}
	return s, d.compareFiles(ctx, slices.Collect(maps.Values(s.files)))
}

// chooseComparisons returns a comparison for each diff that the request stores, those of whole refs first.
func (d *description) chooseComparisons(ctx context.Context) ([]comparison, error) {
	var nets, commits []comparison
	var empty gitwire.OID
	for _, ref := range d.refs {
		if ref.newTip == "" {
			continue
		}
		if ref.start == "" && empty == "" {
			var err error
			if empty, err = d.writeCommit(ctx, draftCommit{tree: d.git.Format.EmptyTree()}); err != nil {
				return nil, err
			}
		}
		ref.net = comparison{cmp.Or(ref.start, empty), ref.newTip}
		nets = append(nets, ref.net)
		for _, id := range ref.added {
			commits = append(commits, comparison{to: id})
		}
	}
	return slices.Concat(nets, commits), nil
}

// listChanges finds renames, except in merges, where git would then leave out the old name.
func (d *description) listChanges(ctx context.Context, stored []comparison) (map[comparison][]fileChange, error) {
	var plain, renamed []comparison
	for _, c := range stored {
		if c.from == "" && d.commits[c.to].isMerge {
			plain = append(plain, c)
		} else {
			renamed = append(renamed, c)
		}
	}
	for _, ref := range d.refs {
		if ref.sinceDefault.from != "" {
			plain = append(plain, ref.sinceDefault)
		}
	}
	changes, err := d.diffTree(ctx, plain, withoutRenames)
	if err != nil {
		return nil, err
	}
	more, err := d.diffTree(ctx, renamed, withRenames)
	if err != nil {
		return nil, err
	}
	maps.Copy(changes, more)
	for _, list := range changes {
		for n := range list {
			if err := secrets.Mask(ctx, &list[n].path, &list[n].renamedFrom); err != nil {
				return nil, err
			}
		}
	}
	return changes, nil
}

// list names as many of a comparison's changes as there is room for, and returns the room that is left.
func (s *diffSet) list(c comparison, copies, room int) int {
	s.listed[c] = 0
	for _, change := range s.changes[c] {
		v := change.versions()
		cost := copies * (100 + 3*len(v.before.Path+v.after.Path))
		if cost > room {
			break
		}
		room -= cost
		s.listed[c]++
		if s.files[v] == nil {
			s.files[v] = &fileDiff{versions: v}
		}
		s.files[v].copies += copies
	}
	return room
}

func (d *description) compareFiles(ctx context.Context, files []*fileDiff) error {
	var blobs []gitwire.OID
	for _, file := range files {
		blobs = append(blobs, file.blobs()...)
	}
	sizes, err := d.sizesOf(ctx, gitwire.Distinct(blobs))
	if err != nil {
		return err
	}
	for id, object := range d.pointers {
		sizes[id] = object.Size
	}
	size := func(file *fileDiff) (total int64) {
		for _, id := range file.blobs() {
			total += sizes[id]
		}
		return total
	}
	slices.SortFunc(files, func(a, b *fileDiff) int { return cmp.Compare(size(a), size(b)) })
	var compared int64
	for _, file := range files {
		compared += size(file)
		if compared > maxCompared {
			break
		}
		if err := d.compareFile(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// blobs returns what must be read to compare the versions.
func (v versions) blobs() (ids []gitwire.OID) {
	for _, side := range []patch.Version{v.before, v.after} {
		if isBlob(side.Mode) && v.before.ID != v.after.ID {
			ids = append(ids, side.ID)
		}
	}
	return ids
}

func (d *description) compareFile(ctx context.Context, file *fileDiff) error {
	if file.before.ID == file.after.ID {
		file.hunks = d.budget.Add("", file.copies)
		return nil
	}
	before, err := d.view(file.before)
	if err != nil {
		return err
	}
	after, err := d.view(file.after)
	if err != nil {
		return err
	}
	return file.compare(ctx, before, after, d.budget)
}

func (file *fileDiff) compare(ctx context.Context, before, after patch.View, budget *patch.Budget) error {
	file.binary = before.Binary || after.Binary
	hunks, err := patch.Hunks(ctx, file.after.Path, before, after)
	if errors.Is(err, patch.ErrTooLarge) {
		return nil
	}
	file.hunks = budget.Add(hunks, file.copies)
	return err
}

// view reads one version. An LFS pointer is followed by its content, where that came with the push.
func (d *description) view(v patch.Version) (view patch.View, _ error) {
	switch v.Mode {
	case patch.Absent:
		return view, nil
	case patch.Submodule:
		return patch.View{Text: []byte("Subproject commit " + v.ID + "\n")}, nil
	}
	err := d.batch.Each([]gitwire.OID{v.ID}, func(obj objects.Object) (err error) {
		view, err = patch.Read(obj.Content, obj.Size)
		return err
	})
	if err != nil || len(view.Text) > lfs.MaxPointer {
		return view, err
	}
	object, _ := lfs.ParsePointer(string(view.Text))
	stored := d.q.LFS[object]
	if stored == nil {
		return view, nil
	}
	content, err := patch.Read(io.NewSectionReader(stored, 0, object.Size), object.Size)
	content.Text = slices.Concat(view.Text, content.Text)
	return content, err
}
