package inspect

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

const (
	// maxSearch bounds the search for a push's values. One that is not found by then counts as new.
	maxSearch = time.Minute
	// maxSearchedPaths bounds the files whose own history is searched ahead of the rest.
	maxSearchedPaths = 100
	searchBatch      = 256
)

var (
	errSearchEnded = errors.New("the search has found every value")
	errSearchLate  = errors.New("the search has taken too long")
)

// searching looks for some values in all that the upstream's present branches and tags reach. It never walks from
// anything else, so a pull request's ref, or history that was purged and is still in the mirror, does not count.
type searching struct {
	*Inspection
	search *secrets.Search
	texts  objects.Batch // its own, since the search ends it early
	read   map[gitwire.OID]bool
	known  map[string]string // the path of a file that holds each value; empty for a message or a name
}

// placed is an object, and for a file a path that it has.
type placed struct {
	id   gitwire.OID
	path string
}

// findKnown searches the likely places first, so that only a value which is really new costs the whole history.
func (in *Inspection) findKnown(ctx context.Context, suspects []suspect) (map[string]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxSearch, errSearchLate)
	defer cancel()
	var matches []secrets.Match
	for _, s := range suspects {
		matches = append(matches, s.Match)
	}
	texts, err := in.reader.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer texts.Close()
	s := &searching{in, secrets.NewSearch(matches), texts, map[gitwire.OID]bool{}, map[string]string{}}
	err = s.run(ctx, suspects)
	if errors.Is(err, errSearchEnded) || errors.Is(context.Cause(ctx), errSearchLate) {
		err = nil
	}
	return s.known, err
}

func (s *searching) run(ctx context.Context, suspects []suspect) error {
	if err := s.searchIn(s.replaced(suspects)); err != nil {
		return err
	}
	var names strings.Builder
	for _, ref := range s.q.Refs {
		names.WriteString(string(ref.Name) + "\n")
	}
	if err := s.note(strings.NewReader(names.String()), int64(names.Len()), ""); err != nil {
		return err
	}
	var paths []string
	for _, each := range suspects {
		if each.change != nil && len(paths) < maxSearchedPaths && !slices.Contains(paths, each.change.path) {
			paths = append(paths, each.change.path)
		}
	}
	walks := []objects.Scope{{TipsOnly: true}, {}} // the tips' own files, and then everything
	if paths != nil {
		walks = slices.Insert(walks, 0, objects.Scope{Paths: paths})
	}
	for _, scope := range walks {
		if err := s.walk(ctx, scope); err != nil {
			return err
		}
	}
	return nil
}

// replaced lists the upstream's versions of the files with suspects, and then those of the other files that
// their commits change or remove. These hold the value after an edit, a rename or a split.
func (s *searching) replaced(suspects []suspect) (versions []placed) {
	add := func(change fileChange) {
		if isBlob(change.oldMode) && !s.fresh[change.before[0]] {
			versions = append(versions, placed{change.before[0], change.path})
		}
	}
	commits := map[gitwire.OID]bool{}
	for _, each := range suspects {
		if each.change != nil {
			add(*each.change)
			commits[each.finding.Object] = true
		}
	}
	for _, commit := range s.Facts.Commits {
		if commits[commit.ID] {
			for _, change := range s.diffs[comparison{to: commit.ID}] {
				add(change)
			}
		}
	}
	return versions
}

// walk searches the objects that git lists from the upstream's tips.
func (s *searching) walk(ctx context.Context, scope objects.Scope) error {
	var batch []placed
	err := s.reader.Named(ctx, gitwire.Tips(s.q.Refs), scope, func(id gitwire.OID, path string) error {
		batch = append(batch, placed{id, path})
		if len(batch) < searchBatch {
			return nil
		}
		full := batch
		batch = nil
		return s.searchIn(full)
	})
	if err != nil {
		return err
	}
	return s.searchIn(batch)
}

func (s *searching) searchIn(listed []placed) error {
	var ids []gitwire.OID
	paths := map[gitwire.OID]string{}
	for _, each := range listed {
		if !s.read[each.id] {
			s.read[each.id], paths[each.id] = true, each.path
			ids = append(ids, each.id)
		}
	}
	if s.search.Done() {
		return errSearchEnded
	}
	return s.texts.Each(ids, func(obj objects.Object) error {
		if obj.Kind != objects.Blob {
			paths[obj.ID] = ""
		}
		return s.note(obj.Content, obj.Size, paths[obj.ID])
	})
}

func (s *searching) note(content io.Reader, size int64, path string) error {
	values, err := s.search.In(content, size)
	for _, value := range values {
		s.known[value] = path
	}
	if err == nil && s.search.Done() {
		return errSearchEnded
	}
	return err
}
