package inspect

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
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
	reader objects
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
	reader, err := readObjects(ctx, in.git)
	if err != nil {
		return nil, err
	}
	defer reader.Kill()
	s := &searching{in, secrets.NewSearch(matches), reader, map[gitwire.OID]bool{}, map[string]string{}}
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
	walks := [][]string{{"--no-walk"}, {}} // the tips' own files, and then everything
	if paths != nil {
		walks = slices.Insert(walks, 0, append([]string{"--full-history", "--filter=object:type=blob", "--"}, paths...))
	}
	for _, args := range walks {
		if err := s.walk(ctx, args); err != nil {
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
func (s *searching) walk(ctx context.Context, args []string) error {
	var batch []placed
	tips := gitcmd.Revs(gitwire.Tips(s.q.Refs))
	err := s.git.Records(ctx, tips, '\n', func(line string) error {
		id, path, _ := strings.Cut(line, " ")
		batch = append(batch, placed{gitwire.OID(id), path})
		if len(batch) < searchBatch {
			return nil
		}
		full := batch
		batch = nil
		return s.searchIn(full)
	}, append([]string{"rev-list", "--objects", "--stdin"}, args...)...)
	if err != nil {
		return err
	}
	return s.searchIn(batch)
}

func (s *searching) searchIn(objects []placed) error {
	var ids []gitwire.OID
	paths := map[gitwire.OID]string{}
	for _, each := range objects {
		if !s.read[each.id] {
			s.read[each.id], paths[each.id] = true, each.path
			ids = append(ids, each.id)
		}
	}
	if s.search.Done() {
		return errSearchEnded
	}
	return s.reader.each(ids, func(obj object) error {
		if obj.kind != "blob" {
			paths[obj.id] = ""
		}
		return s.note(obj.content, obj.size, paths[obj.id])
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
