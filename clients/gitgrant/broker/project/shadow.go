package project

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
)

// forced are the settings that keep git from starting other programs, or from doing more than it is told.
var forced = []setting{
	{"core.fsmonitor", ""}, {"core.splitindex", "false"}, {"core.bare", "false"},
	{"gc.auto", "0"}, {"maintenance.auto", "false"}, {"fetch.writecommitgraph", "false"},
	{"submodule.recurse", "false"}, {"diff.ignoresubmodules", "dirty"}, {"color.ui", "false"},
	{"log.showsignature", "false"}, {"lfs.locksverify", "false"}, {"rerere.enabled", "false"},
	{"core.untrackedcache", "false"}, // that part of the index names folders too
}

// Session is a private git directory for one call. It shares only refs and objects with the project.
type Session struct {
	*reading
	ctx     context.Context
	dir     string
	environ []string
	copies  []copied
	// Each file of the project's git directory is reached through these, so that no link leads out of it.
	own, common *os.Root
	locked      bool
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
	if err := s.checkIndex(); err != nil {
		return "", err
	}
	out, err := use(s)
	// Git keeps what a command did before it failed, such as a switch whose hook then fails.
	copyErr := s.copyBack()
	if err := errors.Join(err, copyErr); err != nil {
		return "", err
	}
	return out, nil
}

func (s *Session) close() {
	os.RemoveAll(s.dir)
	if s.locked {
		_ = s.own.Remove("index.lock") // git says what to do about one that stays
	}
	for _, root := range []*os.Root{s.own, s.common} {
		if root != nil {
			root.Close()
		}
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
	if err := s.copyIn(); err != nil {
		return err
	}
	if err := s.mirrorWorkTrees(); err != nil {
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

// run returns all that git said.
func (s *Session) run(stdin string, args ...string) (string, error) {
	r, err := s.git(s.ctx, s.environ, stdin, maxOutput, args...)
	return r.messages + r.out, err
}

func (s *Session) output(args ...string) (string, error) {
	r, err := s.git(s.ctx, s.environ, "", 64*maxFile, args...)
	return r.out, err
}
