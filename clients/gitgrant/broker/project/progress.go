package project

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// inProgress names the git commands that have stopped halfway, by the files that git status looks for.
func (s *Session) inProgress() (commands []string) {
	has := func(name string) bool { return exists(s.path(name)) }
	// A reftable keeps these two as refs.
	hasRef := func(name string) bool {
		if !has("reftable") {
			return has(name)
		}
		_, err := s.commitOf(name)
		return err == nil
	}
	if has("rebase-apply/applying") {
		commands = append(commands, "am")
	} else if has("rebase-apply") || has("rebase-merge") {
		commands = append(commands, "rebase")
	}
	todo, _ := os.ReadFile(s.path("sequencer/todo")) // only a series of commits has one
	switch {
	case has("MERGE_HEAD"):
		commands = append(commands, "merge")
	case hasRef("CHERRY_PICK_HEAD") || strings.HasPrefix(string(todo), "pick"):
		commands = append(commands, "cherry-pick")
	case hasRef("REVERT_HEAD") || strings.HasPrefix(string(todo), "revert"):
		commands = append(commands, "revert")
	}
	if has("BISECT_LOG") {
		commands = append(commands, "bisect")
	}
	return commands
}

// branchFiles say which branch a work tree uses.
var branchFiles = strings.Fields("HEAD gitdir rebase-merge/head-name rebase-apply/head-name BISECT_START BISECT_LOG")

// mirrorWorkTrees shows git the repository's other work trees, so that it keeps off the branches that they use.
func (s *Session) mirrorWorkTrees() error {
	heads, _ := fs.Glob(s.common.FS(), "worktrees/*/HEAD") // the pattern is valid
	if s.value("core.bare") != "true" {
		heads = append(heads, "HEAD")
	}
	for n, head := range heads {
		from := path.Dir(head)
		if filepath.Join(s.CommonDir, from) == s.GitDir {
			continue
		}
		if err := s.mirrorWorkTree(from, s.path(fmt.Sprint("worktrees/", n))); err != nil {
			return fmt.Errorf("read the other work trees: %w", err)
		}
	}
	return nil
}

func (s *Session) mirrorWorkTree(from, to string) error {
	names := expand(s.common, []string{path.Join(from, "reftable/*")})
	for _, name := range branchFiles {
		names = append(names, path.Join(from, name))
	}
	for _, name := range names {
		if _, err := copyFile(s.common, name, filepath.Join(to, strings.TrimPrefix(name, from+"/"))); err != nil {
			return err
		}
	}
	if from == "." { // the main work tree has no such file
		if err := os.WriteFile(filepath.Join(to, "gitdir"), []byte(s.CommonDir+"\n"), 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(to, "commondir"), []byte("../..\n"), 0o600)
}
