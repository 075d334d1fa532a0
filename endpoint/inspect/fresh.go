package inspect

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/gitwire"
)

// listFresh takes in the push, and finds the objects that no ref of the upstream reaches. The mirror
// may hold some of them, from history that was since dropped; those are inspected like any other.
func (in *Inspection) listFresh(ctx context.Context, updates []gitwire.Update) error {
	// The timestamp tells a commit without parents from any other object.
	walk, err := in.git.Start(ctx, nil, "rev-list", "--objects", "--no-object-names", "--parents", "--timestamp", "--stdin")
	if err != nil {
		return err
	}
	defer walk.Kill()
	// Most of the walk's time goes into loading the upstream's tips, which need not wait for the pack.
	feed := func(revs io.Reader) { _, _ = io.Copy(walk.In, revs) } // a failure shows in git's exit status
	var loading sync.WaitGroup
	loading.Go(func() { feed(gitcmd.Revs(nil, gitwire.Tips(in.q.Refs)...)) })
	if err := in.q.unpack(ctx); err != nil {
		return err
	}
	if err := in.resolve(updates); err != nil {
		return err
	}
	var tips, commits []gitwire.OID
	for _, ref := range in.refs {
		if ref.newTip != "" {
			tips, commits = append(tips, ref.New), append(commits, ref.newTip)
		}
	}
	if tips == nil {
		return nil
	}
	loading.Wait()
	feed(gitcmd.Revs(gitwire.Distinct(tips)))
	walk.In.Close()
	err = walk.Records('\n', func(line string) error {
		ids := asIDs(line)
		if len(ids) > 1 {
			ids = ids[1:]
			in.parents[ids[0]], commits = ids[1:], append(commits, ids[1:]...)
		}
		in.fresh[ids[0]] = true
		return in.spend(len(line) + 64)
	})
	for _, id := range gitwire.Distinct(commits) {
		if !in.fresh[id] {
			in.boundary = append(in.boundary, id)
		}
	}
	return err
}

// Pack writes what the tips reach and the upstream lacks. Nothing else of the client's pack goes on.
func (in *Inspection) Pack(ctx context.Context, tips []gitwire.OID, caps gitwire.Caps, out *os.File) error {
	args := []string{"-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m", "pack-objects", "--revs", "--stdout", "-q"}
	if !caps.Has("no-thin") {
		args = append(args, "--thin")
	}
	if caps.Has("ofs-delta") {
		args = append(args, "--delta-base-offset")
	}
	return in.q.Repo.Run(ctx, gitcmd.Revs(tips, in.boundary...), out, args...)
}
