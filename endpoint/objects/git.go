package objects

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// gitReader starts one git process for each call.
type gitReader struct{ repo gitcmd.Repo }

// NewReader returns the reader of a repository.
func NewReader(repo gitcmd.Repo) Reader { return gitReader{repo} }

func (r Range) input() io.Reader { return gitcmd.Revs(r.Tips, r.Stops...) }

func asIDs(text string) []gitwire.OID {
	var ids []gitwire.OID
	for field := range strings.FieldsSeq(text) {
		ids = append(ids, gitwire.OID(field))
	}
	return ids
}

func withIDs(args []string, ids []gitwire.OID) []string {
	for _, id := range ids {
		args = append(args, string(id))
	}
	return args
}

func (g gitReader) Sizes(ctx context.Context, ids []gitwire.OID) (map[gitwire.OID]int64, error) {
	sizes := map[gitwire.OID]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	err := g.repo.Records(ctx, gitcmd.Revs(ids), '\n', func(line string) error {
		id, text, _ := strings.Cut(line, " ")
		if Kind(text) == Missing {
			return nil
		}
		size, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fmt.Errorf("git cat-file answered %q", line)
		}
		sizes[gitwire.OID(id)] = size
		return nil
	}, "cat-file", "--batch-check=%(objectname) %(objectsize)", "--buffer")
	return sizes, err
}

func (g gitReader) Commits(ctx context.Context, r Range, each func(gitwire.OID) error) error {
	take := func(line string) error { return each(gitwire.OID(line)) }
	return g.repo.Records(ctx, r.input(), '\n', take, "rev-list", "--topo-order", "--stdin")
}

func (g gitReader) Meetings(ctx context.Context, r Range) ([]gitwire.OID, error) {
	met := map[gitwire.OID]bool{}
	for _, tip := range r.Tips {
		met[tip] = true
	}
	// Git lists what the stops lack, and then with a minus the commits at which it has met them.
	err := g.repo.Records(ctx, r.input(), '\n', func(line string) error {
		if id, isBoundary := strings.CutPrefix(line, "-"); isBoundary {
			met[gitwire.OID(id)] = true
		} else {
			delete(met, gitwire.OID(id))
		}
		return nil
	}, "rev-list", "--boundary", "--stdin")
	return slices.Collect(maps.Keys(met)), err
}

func (g gitReader) MergeBase(ctx context.Context, one gitwire.OID, others []gitwire.OID) (gitwire.OID, error) {
	out, err := g.repo.Output(ctx, nil, withIDs([]string{"merge-base", string(one)}, others)...)
	if gitcmd.AnsweredNo(err) {
		return "", nil // unrelated histories
	}
	return gitwire.OID(strings.TrimSpace(out)), err
}

func (g gitReader) Independent(ctx context.Context, commits []gitwire.OID) ([]gitwire.OID, error) {
	out, err := g.repo.Output(ctx, nil, withIDs([]string{"merge-base", "--independent"}, commits)...)
	return asIDs(out), err
}

type gitWalk struct{ process *gitcmd.Process }

func (g gitReader) PrepareWalk(ctx context.Context) (Walk, error) {
	// The timestamp tells a commit without parents from any other object.
	args := []string{"rev-list", "--objects", "--no-object-names", "--parents", "--timestamp", "--stdin"}
	process, err := g.repo.Start(ctx, nil, args...)
	if err != nil {
		return nil, err
	}
	return gitWalk{process}, nil
}

func (w gitWalk) Run(r Range, each func(Reached) error) error {
	_, _ = io.Copy(w.process.In, r.input()) // a failure shows in git's exit status
	w.process.In.Close()
	return w.process.Records('\n', func(line string) error {
		ids := asIDs(line)
		if len(ids) < 2 {
			return each(Reached{ID: gitwire.OID(line)})
		}
		return each(Reached{ID: ids[1], IsCommit: true, Parents: ids[2:]})
	})
}

func (w gitWalk) Close() { w.process.Kill() }

func (g gitReader) Named(
	ctx context.Context, tips []gitwire.OID, scope Scope, each func(id gitwire.OID, path string) error,
) error {
	args := []string{"rev-list", "--objects", "--stdin"}
	if scope.TipsOnly {
		args = append(args, "--no-walk")
	}
	if len(scope.Paths) > 0 {
		args = slices.Concat(args, []string{"--full-history", "--filter=object:type=blob", "--"}, scope.Paths)
	}
	return g.repo.Records(ctx, gitcmd.Revs(tips), '\n', func(line string) error {
		id, path, _ := strings.Cut(line, " ")
		return each(gitwire.OID(id), path)
	}, args...)
}

func (g gitReader) SmallBlobs(ctx context.Context, r Range, maxSize int64) ([]gitwire.OID, error) {
	var ids []gitwire.OID
	err := g.repo.Records(ctx, r.input(), '\n', func(id string) error {
		ids = append(ids, gitwire.OID(id))
		return nil
	}, "rev-list", "--stdin", "--objects", "--no-object-names",
		"--filter=object:type=blob", fmt.Sprint("--filter=blob:limit=", maxSize+1))
	return ids, err
}
