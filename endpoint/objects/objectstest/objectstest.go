// Package objectstest is the conformance test of an objects.Reader, on seeded, generated repositories.
package objectstest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/patch"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// Run holds a reader to the answers that a model of each generated repository gives.
func Run(t *testing.T, open func(gitcmd.Repo) objects.Reader) {
	for seed, format := range []gitwire.Format{gitwire.SHA1, gitwire.SHA1, gitwire.SHA256} {
		t.Run(fmt.Sprint("seed ", seed, " ", format), func(t *testing.T) {
			h := generate(t, uint64(seed), format)
			s := suite{t, h, open(h.repo)}
			s.contents()
			s.diffs()
			for range 6 {
				tips, stops := h.pick(2), h.pick(h.random.IntN(3))
				s.ranges(tips, stops)
				s.ancestry(h.pick(3))
			}
			s.named(h.commits[len(h.commits)-1])
		})
	}
}

type suite struct {
	t      *testing.T
	h      *history
	reader objects.Reader
}

func (s suite) same(what string, got, want []gitwire.OID) {
	s.t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), gitwire.Distinct(want)) {
		s.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (s suite) contents() {
	absent := s.h.blob(file{patch.Plain, "in no commit"})
	ids, want := []gitwire.OID{absent}, map[gitwire.OID]string{}
	for _, c := range s.h.commits {
		for _, f := range c.files {
			ids = append(ids, s.h.blob(f))
			want[s.h.blob(f)] = f.content
		}
	}
	sizes, err := s.reader.Sizes(s.t.Context(), ids)
	check(s.t, err)
	if !maps.EqualFunc(sizes, want, func(size int64, content string) bool { return size == int64(len(content)) }) {
		s.t.Errorf("the sizes are %v", sizes)
	}
	batch, err := s.reader.Open(s.t.Context())
	check(s.t, err)
	defer batch.Close()
	// Content that is left unread must not disturb what follows.
	check(s.t, batch.Each(idsOf(s.h.commits), func(obj objects.Object) error {
		if obj.Kind != objects.Commit {
			s.t.Errorf("commit %s is %s", obj.ID, obj.Kind)
		}
		return nil
	}))
	var read []gitwire.OID
	check(s.t, batch.Each(ids, func(obj objects.Object) error {
		read = append(read, obj.ID)
		content, err := io.ReadAll(obj.Content)
		if string(content) != want[obj.ID] || (obj.Kind == objects.Missing) != (obj.ID == absent) {
			s.t.Errorf("%s is %s with %q", obj.ID, obj.Kind, content)
		}
		return err
	}))
	if !slices.Equal(read, ids) {
		s.t.Errorf("read %v, want %v", read, ids)
	}
	stop := errors.New("stop")
	if err := batch.Each(ids, func(objects.Object) error { return stop }); !errors.Is(err, stop) {
		s.t.Errorf("a callback's error became %v", err)
	}
	ignore := func(gitwire.OID) error { return nil }
	if s.reader.Commits(s.t.Context(), objects.Range{Tips: []gitwire.OID{absent}}, ignore) == nil {
		s.t.Error("a walk from a missing commit has succeeded")
	}
}

func (s suite) ranges(tips, stops []*commit) {
	ctx, r := s.t.Context(), objects.Range{Tips: idsOf(tips), Stops: idsOf(stops)}
	reached, stopped := s.h.reach(tips...), s.h.reach(stops...)
	gained := slices.DeleteFunc(slices.Clone(s.h.commits), func(c *commit) bool { return !reached[c] || stopped[c] })

	var listed []gitwire.OID
	check(s.t, s.reader.Commits(ctx, r, func(id gitwire.OID) error {
		listed = append(listed, id)
		return nil
	}))
	s.same("commits", listed, idsOf(gained))
	edge := slices.Clone(tips)
	for _, c := range gained {
		edge = append(edge, c.parents...)
		for _, parent := range c.parents {
			if !stopped[parent] && slices.Index(listed, parent.id) < slices.Index(listed, c.id) {
				s.t.Errorf("%s is listed before its child", parent.id)
			}
		}
	}
	met, err := s.reader.Meetings(ctx, r)
	check(s.t, err)
	s.same("meetings", met, idsOf(slices.DeleteFunc(edge, func(c *commit) bool { return !stopped[c] })))

	walk, err := s.reader.PrepareWalk(ctx)
	check(s.t, err)
	defer walk.Close()
	walked := map[gitwire.OID]objects.Reached{}
	var commits []gitwire.OID
	check(s.t, walk.Run(r, func(each objects.Reached) error {
		walked[each.ID] = each
		if each.IsCommit {
			commits = append(commits, each.ID)
		}
		return nil
	}))
	s.same("walked commits", commits, idsOf(gained))
	const small = 40
	smallBlobs, err := s.reader.SmallBlobs(ctx, r, small)
	check(s.t, err)
	old := s.filesOf(stopped)
	for _, c := range gained {
		if !slices.Equal(walked[c.id].Parents, idsOf(c.parents)) {
			s.t.Errorf("the parents of %s are %v", c.id, walked[c.id].Parents)
		}
		for _, f := range c.files {
			id := s.h.blob(f)
			if old[id] != "" {
				continue
			}
			if walked[id].ID != id || slices.Contains(smallBlobs, id) != (len(f.content) <= small) {
				s.t.Errorf("the new blob %s of %d bytes is listed wrongly", id, len(f.content))
			}
		}
	}
}

// filesOf returns the path of each blob in the commits.
func (s suite) filesOf(commits map[*commit]bool) map[gitwire.OID]string {
	found := map[gitwire.OID]string{}
	for c := range commits {
		for path, f := range c.files {
			found[s.h.blob(f)] = path
		}
	}
	return found
}

// newest returns those of the commits that are no ancestor of another.
func (s suite) newest(commits []*commit) []gitwire.OID {
	var parents []*commit
	for _, c := range commits {
		parents = append(parents, c.parents...)
	}
	older := s.h.reach(parents...)
	return idsOf(slices.DeleteFunc(slices.Clone(commits), func(c *commit) bool { return older[c] }))
}

func (s suite) ancestry(commits []*commit) {
	independent, err := s.reader.Independent(s.t.Context(), idsOf(commits))
	check(s.t, err)
	s.same("independent", independent, s.newest(commits))

	ours, theirs := s.h.reach(commits[0]), s.h.reach(commits[1:]...)
	shared := slices.DeleteFunc(slices.Clone(s.h.commits), func(c *commit) bool { return !ours[c] || !theirs[c] })
	base, err := s.reader.MergeBase(s.t.Context(), commits[0].id, idsOf(commits[1:]))
	check(s.t, err)
	if best := s.newest(shared); !slices.Contains(best, base) && (base != "" || len(best) > 0) {
		s.t.Errorf("the merge base is %q, want one of %v", base, best)
	}
}

func (s suite) named(tip *commit) {
	all := s.filesOf(s.h.reach(tip))
	onePath := maps.Clone(all)
	maps.DeleteFunc(onePath, func(_ gitwire.OID, path string) bool { return path != paths[1] })
	for _, c := range []struct {
		scope objects.Scope
		want  map[gitwire.OID]string
	}{
		{objects.Scope{}, all},
		{objects.Scope{TipsOnly: true}, s.filesOf(map[*commit]bool{tip: true})},
		{objects.Scope{Paths: paths[1:2]}, onePath},
	} {
		got := map[gitwire.OID]string{}
		err := s.reader.Named(s.t.Context(), []gitwire.OID{tip.id}, c.scope, func(id gitwire.OID, path string) error {
			if all[id] != "" {
				got[id] = path
			}
			return nil
		})
		check(s.t, err)
		if !maps.Equal(got, c.want) {
			s.t.Errorf("%+v names %v, want %v", c.scope, got, c.want)
		}
	}
}

func (s suite) diffs() {
	want := map[objects.Comparison][]objects.Change{}
	for _, c := range s.h.commits {
		other := s.h.pick(1)[0]
		want[objects.Comparison{From: other.id, To: c.id}] = s.changes([]*commit{other}, c)
		want[objects.Comparison{To: c.id}] = s.changes(c.parents, c)
	}
	wanted := slices.SortedFunc(maps.Keys(want), func(a, b objects.Comparison) int {
		return cmp.Compare(a.To+b.From, b.To+a.From) // a commit's pair comes before the commit itself
	})
	got := map[objects.Comparison][]objects.Change{}
	check(s.t, s.reader.Diff(s.t.Context(), wanted, false, func(c objects.Comparison, change objects.Change) error {
		got[c] = append(got[c], change)
		return nil
	}))
	for c, changes := range want {
		if !reflect.DeepEqual(got[c], changes) {
			s.t.Errorf("%v changes %+v, want %+v", c, got[c], changes)
		}
	}

	from, to := s.h.commits[0], s.h.commits[len(s.h.commits)-1]
	var text strings.Builder
	check(s.t, s.reader.Patch(s.t.Context(), objects.Comparison{From: from.id, To: to.id}, func(line string) error {
		text.WriteString(line + "\n")
		return nil
	}))
	for _, change := range s.changes([]*commit{from}, to) {
		if !strings.Contains(text.String(), ".."+string(change.After)) {
			s.t.Errorf("the patch lacks %s:\n%s", change.Path, &text)
		}
	}
}

// changes returns the files that differ from every parent.
func (s suite) changes(parents []*commit, c *commit) (changes []objects.Change) {
	if len(parents) == 0 {
		parents = []*commit{{}}
	}
	for _, path := range slices.Sorted(slices.Values(paths)) {
		now := c.files[path]
		if slices.ContainsFunc(parents, func(parent *commit) bool { return parent.files[path] == now }) {
			continue
		}
		change := objects.Change{
			Path: path, After: s.h.blob(now),
			OldMode: cmp.Or(parents[0].files[path].mode, patch.Absent), NewMode: cmp.Or(now.mode, patch.Absent),
		}
		for _, parent := range parents {
			change.Before = append(change.Before, s.h.blob(parent.files[path]))
		}
		changes = append(changes, change)
	}
	return changes
}
