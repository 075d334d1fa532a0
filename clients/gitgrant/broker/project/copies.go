package project

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Files that git keeps for one work tree, and for all. They are copied in, and back where git changed them.
var (
	ownFiles = strings.Fields(`index HEAD FETCH_HEAD info/sparse-checkout sharedindex.*
		MERGE_HEAD MERGE_MODE MERGE_MSG SQUASH_MSG AUTO_MERGE CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD
		BISECT_LOG BISECT_START sequencer/* rebase-merge/* rebase-apply/*`)
	commonFiles = strings.Fields("packed-refs shallow info/exclude info/attributes")
)

// copied is a file of the project's git directory as the session found it.
type copied struct {
	root    *os.Root
	name    string
	content []byte // nil where there was no file
}

func (s *Session) copyIn() (err error) {
	if s.own, err = os.OpenRoot(s.GitDir); err != nil {
		return err
	}
	if s.common, err = os.OpenRoot(s.CommonDir); err != nil {
		return err
	}
	for root, patterns := range map[*os.Root][]string{s.own: ownFiles, s.common: commonFiles} {
		for _, name := range expand(root, patterns) {
			content, err := copyFile(root, name, s.path(name))
			if err != nil {
				return err
			}
			s.copies = append(s.copies, copied{root, name, content})
		}
	}
	return nil
}

// expand replaces each pattern that ends in a star with the plain files that it matches.
func expand(root *os.Root, patterns []string) (names []string) {
	for _, pattern := range patterns {
		if !strings.HasSuffix(pattern, "*") {
			names = append(names, pattern)
			continue
		}
		matches, _ := fs.Glob(root.FS(), pattern) // the patterns are valid
		for _, name := range matches {
			if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() {
				names = append(names, name)
			}
		}
	}
	return names
}

// copyFile returns the content that it copied, or nil where there is no such file.
func copyFile(root *os.Root, name, to string) ([]byte, error) {
	info, err := root.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var content []byte
	if err == nil {
		content, err = readPlain(root.OpenFile, name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s in the git directory cannot be used (%w); make it a plain file again", name, err)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(to, content, 0o600); err != nil {
		return nil, fmt.Errorf("copy %s: %w", name, err)
	}
	// Git compares the index's time with its files', to find a change that came just after it.
	return content, os.Chtimes(to, info.ModTime(), info.ModTime())
}

// lock keeps git in the sandbox off the index until the session's changes are back, as git itself would.
func (s *Session) lock() error {
	file, err := s.own.OpenFile("index.lock", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return errors.New("another git command is running in the project; " +
			"try again when it has ended, or remove .git/index.lock")
	}
	if err != nil {
		return fmt.Errorf("lock the index: %w", err)
	}
	s.locked = true
	if err := file.Close(); err != nil {
		return fmt.Errorf("lock the index: %w", err)
	}
	for _, c := range s.copies {
		now, _ := readPlain(c.root.OpenFile, c.name) // a file that is gone differs too
		if !bytes.Equal(now, c.content) && c.name != "FETCH_HEAD" {
			s.copies = nil
			return fmt.Errorf("another git command has just changed %s; try again", c.name)
		}
	}
	return nil
}

// discard leaves a file of the project as it was, whatever git has done to the copy.
func (s *Session) discard(name string) {
	s.copies = slices.DeleteFunc(s.copies, func(c copied) bool { return c.name == name })
}

// copyBack writes every changed file beside its original before it replaces any, so a full disk changes none.
func (s *Session) copyBack() error {
	if !s.locked {
		s.discard("index") // git diff refreshes it, and that must not undo what the sandbox has staged since
	}
	suffix := "." + rand.Text()
	var changed, removed []copied
	defer func() {
		for _, c := range changed {
			_ = c.root.Remove(c.name + suffix) // gone already, unless a step failed
		}
	}()
	for _, c := range s.copies {
		content, err := os.ReadFile(s.path(c.name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if c.content != nil {
				removed = append(removed, c)
			}
		case err != nil:
			return fmt.Errorf("read the new %s: %w", c.name, err)
		case !bytes.Equal(content, c.content):
			changed = append(changed, c)
			if err := s.writeDraft(c, c.name+suffix, content); err != nil {
				return fmt.Errorf("write %s: %w", c.name, err)
			}
		}
	}
	for _, c := range changed {
		if err := c.root.Rename(c.name+suffix, c.name); err != nil {
			return fmt.Errorf("replace %s: %w", c.name, err)
		}
	}
	for _, c := range removed {
		if err := c.root.Remove(c.name); err != nil {
			return fmt.Errorf("remove %s: %w", c.name, err)
		}
		if dir := filepath.Dir(c.name); dir != "." {
			_ = c.root.Remove(dir) // it goes with its last file
		}
	}
	return s.appendLogs()
}

func (s *Session) writeDraft(c copied, draft string, content []byte) error {
	info, err := os.Stat(s.path(c.name))
	if err != nil {
		return err
	}
	if err := c.root.WriteFile(draft, content, 0o666); err != nil {
		return err
	}
	return c.root.Chtimes(draft, info.ModTime(), info.ModTime())
}

func (s *Session) appendLogs() error {
	return filepath.WalkDir(s.path("logs"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // most commands write no log
		}
		name, _ := filepath.Rel(s.dir, path)
		root := s.common
		if name == filepath.Join("logs", "HEAD") {
			root = s.own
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
