package mirror_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/gitcmd"
	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/endpoint/objects"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// origin is an upstream with one repository, served by git upload-pack.
type origin struct {
	t       *testing.T
	repo    gitcmd.Repo
	remote  *upstream.Remote
	tip     gitwire.OID
	fetches atomic.Int32
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newOrigin(t *testing.T) *origin {
	repo, err := gitcmd.Init(t.TempDir(), gitwire.SHA1)
	must(t, err)
	o := &origin{t: t, repo: repo}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.fetches.Add(1)
		w.Header().Set("Content-Type", gitwire.UploadPack.MediaType("result"))
		request, _ := io.ReadAll(r.Body)
		git := repo.With("GIT_PROTOCOL=version=2")
		_ = git.Run(r.Context(), bytes.NewReader(request), w, "upload-pack", "--stateless-rpc", repo.Dir)
	}))
	t.Cleanup(server.Close)
	credential := upstream.Static{Token: upstream.Token{Secret: "secret"}, Repos: []reponame.Name{"acme/app"}}
	u := upstream.New("forge", server.URL, server.Client(), credential, zap.NewNop())
	t.Cleanup(func() { u.Close() })
	o.remote, err = upstream.Set{"forge": u}.Open(t.Context(), "forge", "acme/app", "acme/app", time.Minute)
	must(t, err)
	o.commit()
	return o
}

func (o *origin) commit() {
	script := "commit refs/heads/main\nmark :1\ncommitter Ada <ada@example.com> 1700000000 +0000\ndata 0\n"
	if o.tip != "" {
		script += "from " + string(o.tip) + "\n"
	}
	id, err := o.repo.Output(o.t.Context(), strings.NewReader(script+"\nget-mark :1\n"), "fast-import", "--quiet")
	must(o.t, err)
	o.tip = gitwire.OID(strings.TrimSpace(id))
}

// ensure opens the store in dir as a new process would, and checks that the mirror then holds the tip.
func (o *origin) ensure(dir string, wantFetches int32) {
	t := o.t
	t.Helper()
	store, err := mirror.Open(dir, 1<<30, zap.NewNop())
	must(t, err)
	defer store.Close()
	m, err := store.Use(o.remote, gitwire.SHA1)
	must(t, err)
	defer m.Release()
	tips := []gitwire.OID{o.tip}
	must(t, m.Ensure(t.Context(), io.Discard, tips, nil))
	borrowed, err := m.Borrow()
	must(t, err)
	defer borrowed.Remove()
	sizes, err := objects.NewReader(borrowed).Sizes(t.Context(), tips)
	must(t, err)
	if got := o.fetches.Load(); len(sizes) != 1 || got != wantFetches {
		t.Errorf("the mirror holds %v after %d fetches, want the tip after %d", sizes, got, wantFetches)
	}
}

func firstPack(t *testing.T, dir string) string {
	packs, err := filepath.Glob(filepath.Join(dir, "mirrors", "*", "objects", "pack", "*.pack"))
	must(t, err)
	must(t, os.Chmod(packs[0], 0o600))
	return packs[0]
}

func TestMirrorFetchesOnlyWhatItLacksAlsoAfterARestart(t *testing.T) {
	o, dir := newOrigin(t), t.TempDir()
	o.ensure(dir, 1)
	o.ensure(dir, 1)
	o.commit()
	o.ensure(dir, 2)
}

func TestMirrorWithACutPackIsFilledAgain(t *testing.T) {
	o, dir := newOrigin(t), t.TempDir()
	o.ensure(dir, 1)
	must(t, os.Truncate(firstPack(t, dir), 20))
	o.ensure(dir, 2)
}

func TestChangedByteIsFoundAsDamage(t *testing.T) {
	o, dir := newOrigin(t), t.TempDir()
	o.ensure(dir, 1)
	store, err := mirror.Open(dir, 1<<30, zap.NewNop())
	must(t, err)
	m, err := store.Use(o.remote, gitwire.SHA1)
	must(t, err)
	if m.Damaged(t.Context()) {
		t.Error("an intact mirror is taken for damaged")
	}
	pack, err := os.ReadFile(firstPack(t, dir))
	must(t, err)
	pack[20] ^= 1
	must(t, os.WriteFile(firstPack(t, dir), pack, 0o600))
	if !m.Damaged(t.Context()) {
		t.Error("a changed byte is not found")
	}
	m.Release()
	store.Close()
	o.ensure(dir, 2)
}
