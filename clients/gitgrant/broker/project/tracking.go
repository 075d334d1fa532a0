package project

import (
	"fmt"
	"os"
	"regexp"

	"github.com/gitgrant/gitgrant/internal/git/gitconfig"
)

// keepTracking carries over to the project's config what git has just noted of the branch that a branch tracks.
func (s *Session) keepTracking(branch string) error {
	keys := "^branch\\." + regexp.QuoteMeta(branch) + "\\.(remote|merge|rebase)$"
	listed, _ := s.output("config", "--local", "-z", "--get-regexp", keys) // it fails where there is none
	noted := map[string]string{}
	for _, entry := range gitconfig.Values(listed) {
		noted[entry.Key] = entry.Value
	}
	var changed []setting
	for _, name := range []string{"remote", "merge", "rebase"} {
		key := "branch." + branch + "." + name
		if value, ok := noted[key]; ok && value != s.value(key) {
			changed = append(changed, setting{key, value})
		}
	}
	if changed == nil {
		return nil
	}
	if err := s.editConfig(changed); err != nil {
		return fmt.Errorf("note what %s tracks: %w", branch, err)
	}
	return nil
}

// editConfig takes the config's lock as git does. Git edits a copy, since it would follow a link to any file.
func (s *Session) editConfig(settings []setting) (err error) {
	const lockName = "config.lock"
	lock, err := s.common.OpenFile(lockName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		lock.Close()
		if err != nil {
			_ = s.common.Remove(lockName) // git says what to do about one that stays
		}
	}()
	info, err := s.common.Stat("config")
	if err != nil {
		return err
	}
	draft := s.path("project-config")
	if _, err := copyFile(s.common, "config", draft); err != nil {
		return err
	}
	for _, entry := range settings {
		if _, err := s.run("", "config", "--file", draft, "--replace-all", "--", entry.key, entry.value); err != nil {
			return err
		}
	}
	content, err := os.ReadFile(draft)
	if err != nil {
		return err
	}
	if _, err := lock.Write(content); err != nil {
		return err
	}
	if err := lock.Chmod(info.Mode().Perm()); err != nil {
		return err
	}
	if err := lock.Close(); err != nil {
		return err
	}
	return s.common.Rename(lockName, "config")
}
