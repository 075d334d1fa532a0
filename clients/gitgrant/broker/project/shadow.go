package project

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
)

// forced are the settings that keep git from starting other programs, or from doing more than it is told.
var forced = []setting{
	{"core.fsmonitor", ""}, {"core.splitindex", "false"}, {"core.bare", "false"},
	{"gc.auto", "0"}, {"maintenance.auto", "false"}, {"fetch.writecommitgraph", "false"},
	{"submodule.recurse", "false"}, {"diff.ignoresubmodules", "dirty"}, {"color.ui", "false"},
	{"log.showsignature", "false"}, {"lfs.locksverify", "false"},
}

// Files that git keeps for one work tree, and for all. They are copied in, and back where git changed them.
var (
	ownFiles    = strings.Fields("HEAD index MERGE_HEAD MERGE_MODE MERGE_MSG SQUASH_MSG CHERRY_PICK_HEAD REVERT_HEAD info/sparse-checkout")
	commonFiles = strings.Fields("packed-refs shallow info/exclude info/attributes")
)

// Session is a private git directory for one call. It shares only refs and objects with the project.
type Session struct {
	*reading
	ctx     context.Context
	dir     string
	environ []string
	copies  []copied
	roots   []*os.Root // of the git directory, and of the common one
	locked  bool
}

type copied struct {
	root    *os.Root // so that no link leads a read or a write out of the git directory
	name    string
	content []byte // nil where there was no file
}

// With checks the project, and runs use in a session.
func (p *Project) With(ctx context.Context, use func(*Session) (string, error)) (string, error) {
	r, err := p.checked(ctx)
	if err != nil {
		return "", err
	}
	s := &Session{reading: r, ctx: ctx}
	if s.dir, err = os.MkdirTemp("", "gitgrant-broker-"); err != nil {
		return "", err
	}
	defer s.close()
	if err := s.build(); err != nil {
		return "", err
	}
	out, err := use(s)
	if err != nil {
		return "", err
	}
	return out, s.copyBack()
}

func (s *Session) close() {
	if os.RemoveAll(s.dir); s.locked {
		_ = s.roots[0].Remove("index.lock") // git says what to do about one that stays
	}
	for _, root := range s.roots {
		root.Close()
	}
}

func (s *Session) path(name string) string { return filepath.Join(s.dir, filepath.FromSlash(name)) }

func (s *Session) build() error {
	s.environ = append(s.hostEnviron(), "GIT_DIR="+s.dir, "GIT_WORK_TREE="+s.Dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1")
	if err := os.Mkdir(s.path("info"), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(s.path("hooks"), 0o700); err != nil {
		return err
	}
	if err := s.writeConfig(); err != nil {
		return err
	}
	if err := s.copyIn(s.GitDir, ownFiles); err != nil {
		return err
	}
	if err := s.copyIn(s.CommonDir, commonFiles); err != nil {
		return err
	}
	for _, name := range []string{"refs", "objects", "reftable"} {
		if exists(filepath.Join(s.CommonDir, name)) {
			if err := os.Symlink(filepath.Join(s.CommonDir, name), s.path(name)); err != nil {
				return err
			}
		}
	}
	for _, name := range hooksRun {
		if script, ok := s.hooks[name]; ok {
			if err := os.WriteFile(s.path("hooks/"+name), script, 0o700); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Session) writeConfig() error {
	hooks := s.path("hooks")
	if s.ProjectHooks {
		hooks = s.hooksDir // they may look for files beside themselves
	}
	storage := cmp.Or(s.value("lfs.storage"), "lfs")
	if !filepath.IsAbs(storage) {
		storage = filepath.Join(s.CommonDir, storage)
	}
	var text strings.Builder
	for _, entry := range slices.Concat(s.config, forced, []setting{{"core.hookspath", hooks}, {"lfs.storage", storage}}) {
		// What was included is already in the list.
		if strings.Contains(entry.key, ".") && !strings.HasPrefix(entry.key, "include") && entry.key != "core.worktree" {
			text.WriteString(machine.Setting(entry.key, entry.value))
		}
	}
	return os.WriteFile(s.path("config"), []byte(text.String()), 0o600)
}

func (s *Session) copyIn(dir string, names []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	s.roots = append(s.roots, root)
	for _, name := range names {
		content, err := readPlain(root.OpenFile, name)
		if s.copies = append(s.copies, copied{root, name, content}); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		info, statErr := root.Stat(name)
		if err := cmp.Or(err, statErr); err != nil {
			return fmt.Errorf("%s in the git directory cannot be used (%w); make it a plain file again", name, err)
		}
		// Git compares the index's time with its files', to find a change that came just after it.
		if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
			return err
		}
		if err := os.Chtimes(s.path(name), info.ModTime(), info.ModTime()); err != nil {
			return err
		}
	}
	return nil
}

// lock keeps git in the sandbox off the index until the session's changes are back, as git itself would.
func (s *Session) lock() error {
	file, err := s.roots[0].OpenFile("index.lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return errors.New("another git command is running in the project; try again when it has ended, or remove .git/index.lock")
	}
	s.locked = true
	if now, _ := readPlain(s.roots[0].OpenFile, "index"); !bytes.Equal(now, s.copies[slices.Index(ownFiles, "index")].content) {
		err = errors.New("another git command has just changed the index; try again")
	}
	closeErr := file.Close()
	return errors.Join(err, closeErr)
}

func (s *Session) copyBack() error {
	for _, c := range s.copies {
		switch content, readErr := os.ReadFile(s.path(c.name)); {
		case readErr != nil && c.content != nil:
			if err := c.root.Remove(c.name); err != nil {
				return err
			}
		case readErr == nil && !bytes.Equal(content, c.content):
			draft := c.name + "." + rand.Text()
			if err := c.root.WriteFile(draft, content, 0o666); err != nil {
				return err
			}
			if err := c.root.Rename(draft, c.name); err != nil {
				return err
			}
		}
	}
	return s.appendLogs()
}

func (s *Session) appendLogs() error {
	return filepath.WalkDir(s.path("logs"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // most commands write no log
		}
		name, _ := filepath.Rel(s.dir, path)
		root := s.roots[1]
		if entry.Name() == "HEAD" && filepath.Dir(name) == "logs" {
			root = s.roots[0]
		}
		lines, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		log, err := root.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o666)
		if err != nil {
			return err
		}
		_, err = log.Write(lines)
		closeErr := log.Close()
		return errors.Join(err, closeErr)
	})
}

// run returns all that git said.
func (s *Session) run(stdin string, args ...string) (string, error) {
	r, err := s.git(s.ctx, s.environ, stdin, maxOutput, args...)
	return r.messages + r.out, err
}

func (s *Session) output(args ...string) (string, error) {
	r, err := s.git(s.ctx, s.environ, "", 64*maxFile, args...)
	return r.out, err
}
