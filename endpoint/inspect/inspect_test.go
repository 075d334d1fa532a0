package inspect_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

const mainBranch, ownBranch = gitwire.RefName("refs/heads/main"), gitwire.RefName("refs/heads/agent/x")

// scene is a mirror with one commit on main, and a client that borrows from it.
type scene struct {
	t              *testing.T
	mirror, client gitcmd.Repo
	refs           []gitwire.Ref
	base           gitwire.OID
	own            []gitwire.RefName
	limits         inspect.Limits
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, limits: inspect.Limits{Objects: 100, ObjectSize: 1 << 20, InflatedSize: 1 << 20}}
	var err error
	s.mirror, err = gitcmd.Init(t.TempDir(), gitwire.SHA1)
	s.must(err)
	s.client, err = s.mirror.Borrow(t.TempDir())
	s.must(err)
	s.base = s.commit(s.mirror, "", "README", "hello\n")
	s.refs = []gitwire.Ref{{Name: mainBranch, ID: s.base}}
	return s
}

func (s *scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) commit(in gitcmd.Repo, parent gitwire.OID, path, content string) gitwire.OID {
	script := "commit refs/scratch\nmark :1\ncommitter Ada <ada@example.com> 1700000000 +0000\ndata 4\nwork\n"
	if parent != "" {
		script += fmt.Sprintln("from", parent)
	}
	script += fmt.Sprintf("M 100644 inline %s\ndata %d\n%s\n\nget-mark :1\n", path, len(content), content)
	id, err := in.Output(s.t.Context(), strings.NewReader(script), "fast-import", "--quiet", "--force")
	s.must(err)
	return gitwire.OID(strings.TrimSpace(id))
}

// push inspects an update, with a pack of what neither the upstream nor the omitted commits reach.
func (s *scene) push(u gitwire.Update, omitted ...gitwire.OID) (*inspect.Inspection, error) {
	var pack bytes.Buffer
	revisions := gitcmd.Revs([]gitwire.OID{u.New}, append(gitwire.Tips(s.refs), omitted...)...)
	s.must(s.client.Run(s.t.Context(), revisions, &pack, "pack-objects", "--revs", "--stdout", "-q"))
	repo, err := s.mirror.Borrow(s.t.TempDir())
	s.must(err)
	q := &inspect.Quarantine{
		Repo: repo, Limits: s.limits, Refs: s.refs, DefaultBranch: mainBranch,
		Upload: io.NewSectionReader(bytes.NewReader(pack.Bytes()), 0, int64(pack.Len())),
		Exempt: func(context.Context, []review.RefFacts, []gitwire.RefName) (review.Exemption, error) {
			return review.Exemption{Own: s.own, SecretsMayMove: true}, nil
		},
	}
	return q.Inspect(s.t.Context(), []gitwire.Update{u}, nil)
}

func (s *scene) expect(u gitwire.Update, change review.Change, commits int, paths ...string) *inspect.Inspection {
	s.t.Helper()
	in, err := s.push(u)
	s.must(err)
	ref := in.Facts.Refs[0]
	var got []string
	for _, file := range ref.Files {
		got = append(got, file.Path)
	}
	if ref.Change != change || len(ref.Commits) != commits || !slices.Equal(got, paths) {
		s.t.Errorf("got a %s of %d commits with %v, want a %s of %d with %v",
			ref.Change, len(ref.Commits), got, change, commits, paths)
	}
	return in
}

func TestFactsSayWhatARefGains(t *testing.T) {
	s := newScene(t)
	tip := s.commit(s.client, s.commit(s.client, s.base, "a", "1\n"), "b", "2\n")
	s.expect(gitwire.Update{Ref: mainBranch, Old: s.base, New: tip}, review.Update, 2, "a", "b")
	s.expect(gitwire.Update{Ref: ownBranch, Old: gitwire.SHA1.Zero(), New: tip}, review.Create, 2, "a", "b")

	s.refs[0].ID = s.commit(s.mirror, s.base, "c", "3\n")
	s.expect(gitwire.Update{Ref: mainBranch, Old: s.refs[0].ID, New: tip}, review.Force, 2, "a", "b", "c")
}

func TestExemptionBearsOnJudgingAndNotOnWhatIsShown(t *testing.T) {
	s := newScene(t)
	newMain := s.commit(s.mirror, s.base, "theirs", "1\n")
	s.refs = []gitwire.Ref{{Name: mainBranch, ID: newMain}, {Name: ownBranch, ID: s.base}}
	catchUp := gitwire.Update{Ref: ownBranch, Old: s.base, New: s.commit(s.client, newMain, "mine", "2\n")}
	s.expect(catchUp, review.Update, 2, "mine", "theirs")

	s.own = []gitwire.RefName{ownBranch}
	details, err := s.expect(catchUp, review.Update, 1, "mine").Details(t.Context(), s.own)
	s.must(err)
	if shown := details[0]; shown.Added.Total != 2 || !slices.Equal(shown.FromDefault, []string{"theirs"}) {
		t.Errorf("the approver is shown %+v", shown)
	}
}

func TestSecretIsFoundThoughALaterCommitRemovesIt(t *testing.T) {
	s := newScene(t)
	leak := s.commit(s.client, s.base, "env", "token = ghp_"+(rand.Text() + strings.ToLower(rand.Text()))[8:44]+"\n")
	u := gitwire.Update{Ref: mainBranch, Old: s.base, New: s.commit(s.client, leak, "env", "clean\n")}
	in := s.expect(u, review.Update, 2, "env")
	if found := in.Facts.AllFindings(in.Facts.Refs[0]); len(found) == 0 || found[0].Object != leak {
		t.Errorf("found %v", found)
	}
}

func TestPushPastALimitOrWithAHoleIsDenied(t *testing.T) {
	s := newScene(t)
	first := s.commit(s.client, s.base, "a", strings.Repeat("x", 5000))
	u := gitwire.Update{Ref: mainBranch, Old: s.base, New: s.commit(s.client, first, "b", "2\n")}
	denied := func(want string, omitted ...gitwire.OID) {
		t.Helper()
		_, err := s.push(u, omitted...)
		if refusal.KindOf(err) != refusal.Denied || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a denial with %q", err, want)
		}
	}
	denied("neither it nor the upstream holds", first)
	s.limits.InflatedSize = 4000
	denied("unpacks to more")
	s.limits.ObjectSize = 4000
	denied("an object larger")
	s.limits.Objects = 2
	denied("holds 6 objects")
}
