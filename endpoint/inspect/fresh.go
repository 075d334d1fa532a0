package inspect

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// The timestamp tells a commit without parents from any other object.
var walkArgs = []string{"rev-list", "--objects", "--no-object-names", "--parents", "--timestamp", "--stdin"}

var errHeld = errors.New("the walk has met objects that the mirror holds")

// listFresh takes in the push, and finds the objects that no ref of the upstream reaches. The mirror
// may hold some of them, from history that was since dropped; those are inspected like any other.
//
// Loading every tip of the upstream is slow, so the first walk stops only at the tips that most pushes
// stand on. Its answer is exact if the mirror holds none of the commits and tags that it lists.
func (in *Inspection) listFresh(ctx context.Context, updates []gitwire.Update) error {
	// Both start while the pack is indexed.
	walk, err := in.git.Start(ctx, nil, walkArgs...)
	if err != nil {
		return err
	}
	defer walk.Kill()
	mirror, err := readObjects(ctx, *in.git.Lender)
	if err != nil {
		return err
	}
	defer mirror.Kill()
	pushed, err := in.q.unpack(ctx)
	if err != nil {
		return err
	}
	if err := in.resolve(updates); err != nil {
		return err
	}
	var tips, near []gitwire.OID
	if in.defaultTip != "" {
		near = append(near, in.defaultTip)
	}
	for _, ref := range in.refs {
		if ref.newTip != "" {
			tips = append(tips, ref.New)
		}
		if ref.oldTip != "" {
			near = append(near, ref.Old)
		}
	}
	if tips = gitwire.Distinct(tips); tips == nil {
		return nil
	}
	_, _ = io.Copy(walk.In, gitcmd.Revs(tips, near...)) // a failure shows in git's exit status
	walk.In.Close()
	spent := in.spent
	err = walk.Records('\n', func(line string) error {
		if len(in.fresh) == pushed {
			return errHeld
		}
		return in.noteFresh(line)
	})
	if err == nil {
		err = mirror.each(in.oldestFresh(), func(obj object) error {
			if obj.kind != "missing" {
				return errHeld
			}
			return nil
		})
	}
	if !errors.Is(err, errHeld) {
		return err
	}
	clear(in.fresh)
	clear(in.parents)
	in.spent = spent
	return in.git.Records(ctx, gitcmd.Revs(tips, gitwire.Tips(in.q.Refs)...), '\n', in.noteFresh, walkArgs...)
}

func (in *Inspection) noteFresh(line string) error {
	ids := asIDs(line)
	if len(ids) > 1 {
		ids = ids[1:]
		in.parents[ids[0]] = ids[1:]
	}
	in.fresh[ids[0]] = true
	return in.spend(len(line) + 64)
}

func (in *Inspection) isFresh(id gitwire.OID) bool { return in.fresh[id] }

// oldestFresh returns the new tags, and the new commits that have no new parent. A mirror that holds a commit holds its parents.
func (in *Inspection) oldestFresh() (ids []gitwire.OID) {
	for _, ref := range in.refs {
		ids = append(ids, ref.tags...)
	}
	for id, parents := range in.parents {
		if !slices.ContainsFunc(parents, in.isFresh) {
			ids = append(ids, id)
		}
	}
	return gitwire.Distinct(ids)
}

// boundary returns the older commits that the push stands on.
func (in *Inspection) boundary() (ids []gitwire.OID) {
	for _, ref := range in.refs {
		if ref.newTip != "" {
			ids = append(ids, ref.newTip)
		}
	}
	for _, parents := range in.parents {
		ids = append(ids, parents...)
	}
	return slices.DeleteFunc(gitwire.Distinct(ids), in.isFresh)
}

// Pack writes what the tips reach and the upstream lacks. Nothing else of the client's pack goes on.
func (in *Inspection) Pack(ctx context.Context, tips []gitwire.OID, caps gitwire.Caps, out *os.File) error {
	args := inSmallWindows("pack-objects", "--revs", "--stdout", "-q")
	if !caps.Has("no-thin") {
		args = append(args, "--thin")
	}
	if caps.Has("ofs-delta") {
		args = append(args, "--delta-base-offset")
	}
	return in.q.Repo.Run(ctx, gitcmd.Revs(tips, in.boundary()...), out, args...)
}
