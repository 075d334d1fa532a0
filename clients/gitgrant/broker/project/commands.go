package project

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/gitwire"
)

// noSubmodules keeps git out of nested repositories, whose config nobody has accepted.
const noSubmodules = "--ignore-submodules=dirty"

// pathspecs refuses a path that leaves the project or enters a git directory, and makes the rest literal.
func (s *Session) pathspecs(paths []string) ([]string, error) {
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	specs := []string{"--"}
	for _, path := range paths {
		inGit := slices.Contains(strings.Split(strings.ToLower(filepath.ToSlash(path)), "/"), ".git")
		if _, err := root.Stat(path); !filepath.IsLocal(path) || inGit || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%q is not found in the project: give a path from its root that stays inside it, also through links", path)
		}
		specs = append(specs, ":(literal)"+filepath.ToSlash(filepath.Clean(path)))
	}
	return specs, nil
}

func checkName(name string) error {
	if !gitwire.RefName(gitwire.BranchPrefix+name).Valid() || strings.IndexAny(name, "-+") == 0 || name == "HEAD" || name == "@" || strings.HasPrefix(name, "refs/") {
		return fmt.Errorf("%q is not a branch name", name)
	}
	return nil
}

// commitOf resolves a branch, tag or id, so that only an id reaches git's arguments.
func (s *Session) commitOf(name string) (string, error) {
	if name = cmp.Or(name, "HEAD"); !strings.HasPrefix(name, "-") {
		if id, err := s.output("rev-parse", "--verify", "--quiet", name+"^{commit}"); err == nil && gitwire.OID(strings.TrimSpace(id)).Valid() {
			return strings.TrimSpace(id), nil
		}
	}
	return "", fmt.Errorf("%q names no commit", name)
}

// Status lists the branch and the changed files.
func (s *Session) Status() (string, error) {
	return s.run("", "status", "--short", "--branch", noSubmodules)
}

// Diff shows the changes that are staged, or else those that are not.
func (s *Session) Diff(staged bool, paths []string) (string, error) {
	specs, err := s.pathspecs(paths)
	if err != nil {
		return "", err
	}
	args := []string{"diff", "--no-ext-diff", "--no-textconv", "--submodule=short", noSubmodules}
	if staged {
		args = append(args, "--cached")
	}
	return s.run("", append(args, specs...)...)
}

// Log lists commits, newest first.
func (s *Session) Log(from string, count, skip int, paths []string) (string, error) {
	specs, err := s.pathspecs(paths)
	id, idErr := s.commitOf(from)
	if err := cmp.Or(err, idErr); err != nil {
		return "", err
	}
	limit, offset := fmt.Sprint("--max-count=", min(max(cmp.Or(count, 20), 1), 1000)), fmt.Sprint("--skip=", max(skip, 0))
	return s.run("", append([]string{"log", "--format=%H %as %an%d%n    %s", "--no-mailmap", limit, offset, id}, specs...)...)
}

// Add stages paths. It uses plumbing, since git add would run git status inside nested repositories.
func (s *Session) Add(paths []string) (string, error) {
	specs, err := s.pathspecs(paths)
	if len(paths) == 0 {
		err = errors.New(`name the paths to stage, or "." for all`)
	}
	if err != nil {
		return "", err
	}
	if _, err := s.output(append([]string{"ls-files", "--error-unmatch", "--cached", "--others", "--exclude-standard"}, specs...)...); err != nil {
		return "", errors.New("a path matches no file, or only ignored ones; check it with git_status")
	}
	changed, err := s.output(append([]string{"ls-files", "-z", "--modified", "--deleted", "--others", "--exclude-standard"}, specs...)...)
	if err == nil {
		err = s.lock()
	}
	if err == nil {
		// A nested repository is listed with a final slash.
		_, err = s.run(strings.ReplaceAll(changed, "/\x00", "\x00"), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	}
	if err != nil {
		return "", err
	}
	return s.Status()
}

// Commit commits what is staged.
func (s *Session) Commit(message string) (string, error) {
	staged, err := s.output("diff", "--cached", "--name-only", noSubmodules)
	switch {
	case strings.TrimSpace(message) == "":
		return "", errors.New("the commit needs a message")
	case err == nil && staged == "" && !exists(s.path("MERGE_HEAD")):
		return "", errors.New("nothing is staged; call git_add first")
	}
	if err != nil {
		return "", err
	}
	if err := s.lock(); err != nil {
		return "", err
	}
	// Without --allow-empty, git may look into nested repositories to explain an empty commit.
	said, err := s.run(message, "commit", "--quiet", "--allow-empty", "--file=-")
	if err != nil {
		return "", err
	}
	made, err := s.Log("", 1, 0, nil)
	return said + made, err
}

// Branch lists the branches, after making one where a name is given.
func (s *Session) Branch(name, from string) (string, error) {
	if name != "" {
		id, err := s.commitOf(from)
		if err = cmp.Or(checkName(name), err); err == nil {
			_, err = s.run("", "branch", "--no-track", name, id)
		}
		if err != nil {
			return "", err
		}
	}
	return s.run("", "branch", "--list", "--all", "--verbose")
}

// Switch changes branch. Git refuses where that would lose a change.
func (s *Session) Switch(name string, create bool) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	if err := s.lock(); err != nil {
		return "", err
	}
	args := []string{"switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"}
	if create {
		args = append(args, "--no-track", "--create")
	}
	// A failing post-checkout hook fails the command after the switch, whose index must still go back.
	before, _ := os.ReadFile(s.path("HEAD"))
	said, err := s.run("", append(args, name)...)
	if after, _ := os.ReadFile(s.path("HEAD")); err != nil && bytes.Equal(before, after) {
		return "", err
	}
	status, _ := s.Status() // only to show
	return said + status, nil
}

// Fetch updates what is known of a remote's branches.
func (s *Session) Fetch(remote string) (string, error) {
	remote, err := s.route(remote)
	if err != nil {
		return "", err
	}
	return s.run("", "fetch", "--verbose", "--no-prune", "--no-recurse-submodules", "--refmap=", "--", remote, "+refs/heads/*:refs/remotes/"+remote+"/*")
}

// Push sends a branch, by default the current one, to the branch of that name.
func (s *Session) Push(remote, branch string) (string, error) {
	if branch == "" {
		current, _ := s.output("branch", "--show-current") // checkName reports none
		branch = strings.TrimSpace(current)
	}
	if err := checkName(branch); err != nil {
		return "", err
	}
	remote, err := s.route(remote)
	if err != nil {
		return "", err
	}
	ref := gitwire.BranchPrefix + branch
	return s.run("", "push", "--no-follow-tags", "--recurse-submodules=no", "--", remote, ref+":"+ref)
}
