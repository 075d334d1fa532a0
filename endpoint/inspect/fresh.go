package inspect

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

var errHeld = errors.New("the walk has met objects that the mirror holds")

// listFresh takes in the push, and finds the objects that no ref of the upstream reaches. The mirror
// may hold some of them, from history that was since dropped; those are inspected like any other.
//
// Loading every tip of the upstream is slow, so the first walk stops only at the tips that most pushes
// stand on. Its answer is exact if the mirror holds none of the commits and tags that it lists.
func (in *Inspection) listFresh(ctx context.Context, updates []gitwire.Update) error {
	// Both start while the pack is indexed.
	walk, err := in.reader.PrepareWalk(ctx)
	if err != nil {
		return err
	}
	defer walk.Close()
	mirror, err := objects.NewReader(*in.git.Lender).Open(ctx)
	if err != nil {
		return err
	}
	defer mirror.Close()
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
	spent := in.spent
	err = walk.Run(objects.Range{Tips: tips, Stops: near}, func(reached objects.Reached) error {
		if len(in.fresh) == pushed {
			return errHeld
		}
		return in.noteFresh(reached)
	})
	if err == nil {
		err = mirror.Each(in.oldestFresh(), func(obj objects.Object) error {
			if obj.Kind != objects.Missing {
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
	whole, err := in.reader.PrepareWalk(ctx)
	if err != nil {
		return err
	}
	defer whole.Close()
	return whole.Run(objects.Range{Tips: tips, Stops: gitwire.Tips(in.q.Refs)}, in.noteFresh)
}

func (in *Inspection) noteFresh(reached objects.Reached) error {
	if reached.IsCommit {
		in.parents[reached.ID] = reached.Parents
	}
	in.fresh[reached.ID] = true
	return in.spend(bytesPerRecord + len(reached.ID)*len(reached.Parents))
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
	args := gitcmd.InSmallWindows("pack-objects", "--revs", "--stdout", "-q")
	if !caps.Has("no-thin") {
		args = append(args, "--thin")
	}
	if caps.Has("ofs-delta") {
		args = append(args, "--delta-base-offset")
	}
	return in.q.Repo.Run(ctx, gitcmd.Revs(tips, in.boundary()...), out, args...)
}
