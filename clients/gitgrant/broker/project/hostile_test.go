//go:build unix

package project

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gitgrant/gitgrant/tests/fulldisk"
)

const (
	private    = "only for the host"
	outsideDir = "mkdir ../outside; echo " + private + " | tee ../outside.txt >../outside/c.txt\n"
)

// patchIndex replaces bytes in an index file, and corrects its checksum. It returns the old and the new checksum.
func (w *workTree) patchIndex(name, old, with string) (before, after string) {
	w.t.Helper()
	path := filepath.Join(w.dir, ".git", name)
	content, err := os.ReadFile(path)
	must(w.t, err)
	body, sum := content[:len(content)-sha1.Size], content[len(content)-sha1.Size:]
	if !bytes.Contains(body, []byte(old)) || len(old) != len(with) {
		w.t.Fatalf("cannot replace %q in %s", old, name)
	}
	body = bytes.ReplaceAll(body, []byte(old), []byte(with))
	newSum := sha1.Sum(body)
	must(w.t, os.WriteFile(path, append(body, newSum[:]...), 0o600))
	return string(sum), string(newSum[:])
}

// staysInside runs every tool that reads or writes the work tree.
func (w *workTree) staysInside() {
	w.t.Helper()
	for _, use := range []tool{
		(*Session).Status, diff(false), diff(true), add("."), diff(true), commit, switchTo("other", false), diff(false),
	} {
		out, err := w.call(use)
		if strings.Contains(out, private) || err != nil && strings.Contains(err.Error(), private) {
			w.t.Errorf("a host file was shown: %s %v", out, err)
		}
	}
	objects, _ := w.try("git cat-file --batch-all-objects --batch")
	if strings.Contains(objects, private) {
		w.t.Error("a host file was stored in the repository")
	}
	if now := w.sh("cat ../outside.txt ../outside/*"); now != private+"\n"+private+"\n" {
		w.t.Errorf("the host's files are now %q", now)
	}
}

func TestIndexCannotNameHostFiles(t *testing.T) {
	const stage = "mkdir ..x; echo x >..x/outside.txt; git add ..x\n"
	// tree holds ../../outside.txt, which no git command would let into an index.
	const tree = `up() { printf '040000 tree %s\t..\n' $1 | git mktree; }
		tree=$(up $(up $(printf '100644 blob %s\toutside.txt\n' $(git rev-parse :a.txt) | git mktree)))
		`
	for name, prepare := range map[string]func(*workTree){
		"parent": func(w *workTree) {
			w.sh(stage)
			w.patchIndex("index", "..x/outside.txt", "..//outside.txt")
		},
		"absolute": func(w *workTree) {
			path := filepath.Join(filepath.Dir(w.dir), "outside.txt")
			w.sh("git update-index --add --cacheinfo 100644,$(git rev-parse :a.txt)," + "+" + path[1:])
			w.patchIndex("index", "+"+path[1:], path)
		},
		"split": func(w *workTree) {
			w.sh(stage + "git update-index --split-index")
			shared := strings.TrimSpace(w.sh("cd .git; ls sharedindex.*"))
			before, after := w.patchIndex(shared, "..x/outside.txt", "..//outside.txt")
			w.patchIndex("index", before, after)
			w.sh("mv .git/" + shared + " .git/sharedindex." + hex.EncodeToString([]byte(after)))
		},
		"sparse": func(w *workTree) {
			w.sh("git sparse-checkout init --cone --sparse-index")
			ids := strings.Fields(w.sh(tree + "git rev-parse @:dir $tree"))
			w.accept()
			old, _ := hex.DecodeString(ids[0])
			with, _ := hex.DecodeString(ids[1])
			w.patchIndex("index", string(old), string(with))
		},
		"no id, under a link": func(w *workTree) {
			w.sh("rm -r dir; ln -s ../outside dir")
			id, _ := hex.DecodeString(strings.TrimSpace(w.sh("git rev-parse :dir/c.txt")))
			w.patchIndex("index", string(id), string(make([]byte, len(id))))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkTree(t, outsideDir)
			prepare(w)
			w.refuses("remove .git/index and run git reset", diff(false))
			w.staysInside()
			w.sh("rm .git/index; git reset -q")
			_, err := w.call(diff(false))
			must(t, err)
		})
	}
}

func TestLinksAndTreesCannotReachHostFiles(t *testing.T) {
	const badCommit = `inner=$(printf '100644 blob %s\toutside.txt\n' $(git rev-parse :a.txt) | git mktree)
		bad=$(git commit-tree -m bad $(printf '040000 tree %s\t..\n' $inner | git mktree))
		`
	for name, script := range map[string]string{
		"linked folder": "git switch -q other; echo x >dir/c.txt; git commit -qam x; git switch -q main\n" +
			"rm -r dir; ln -s ../outside dir",
		"linked file":      "ln -sf ../outside.txt a.txt",
		"tree to go to":    badCommit + "git update-ref refs/heads/other $bad",
		"tree to leave":    badCommit + "git update-ref HEAD $bad",
		"linked git files": "ln -s ../../outside.txt .git/MERGE_MSG; ln -s ../../outside .git/rebase-merge",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkTree(t, outsideDir)
			w.sh(script)
			w.staysInside()
		})
	}
}

func TestObjectsCannotComeFromTheHost(t *testing.T) {
	for script, want := range map[string]string{
		"echo ../../../origin.git/objects >.git/objects/info/alternates":                 "alternates is new",
		"echo ../../store >.git/objects/info/alternates":                                 "inside the project",
		"mkfifo .git/objects/info/alternates":                                            "not a plain file",
		"mkdir -p .git/objects/ab; ln -s ../../../../outside.txt .git/objects/ab/cd":     "the link objects/ab/cd",
		"mkdir -p .git/lfs/objects/ab/cd; ln -s $PWD/../outside.txt .git/lfs/objects/ab": "the link lfs/objects/ab",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			w := newWorkTree(t, outsideDir)
			w.sh(script)
			w.refuses(want, diff(false))
		})
	}
}

// A write that fails halfway replaces neither the index nor HEAD, and leaves nothing behind.
func TestFullDiskKeepsTheIndex(t *testing.T) {
	w := newWorkTree(t, "")
	const files = "cksum .git/index .git/HEAD; ls .git"
	before := w.sh(files)
	_, _ = w.call(func(s *Session) (string, error) {
		must(t, s.lock())
		must(t, os.WriteFile(s.path("HEAD"), []byte("ref: refs/heads/other\n"), 0o600))
		must(t, os.WriteFile(s.path("index"), make([]byte, fulldisk.Limit+1), 0o600))
		fulldisk.During(t, func() {
			if err := s.copyBack(); !errors.Is(err, syscall.EFBIG) {
				t.Errorf("copyBack returned %v", err)
			}
		})
		s.copies = nil
		return "", nil
	})
	if after := w.sh(files); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// What git in the sandbox does during a call is never undone by it.
func TestConcurrentChangesSurvive(t *testing.T) {
	t.Parallel()
	w := newWorkTree(t, "touch -t 202001010000 b.txt")
	_, err := w.call(func(s *Session) (string, error) {
		w.sh("echo new >new.txt; git add new.txt")
		return s.Diff(false, nil)
	})
	must(t, err)
	w.sh("git ls-files --error-unmatch new.txt")
	w.refuses("has just changed HEAD", func(s *Session) (string, error) {
		w.sh("git symbolic-ref HEAD refs/heads/other")
		return commit(s)
	})
}
