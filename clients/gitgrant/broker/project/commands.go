package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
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
		_, err := root.Lstat(path)
		inside := err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if !filepath.IsLocal(path) || inGit || !inside {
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

// Status lists the branch and the changed files, and names an operation that has stopped halfway.
func (s *Session) Status() (string, error) {
	status, err := s.run("", "status", "--short", "--branch", noSubmodules)
	for _, operation := range s.inProgress() {
		status += fmt.Sprintf("git %s is in progress; continue or end it with git in the project.\n", operation)
	}
	return status, err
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
	if err := s.checkAddable(paths, specs[1:]); err != nil {
		return "", err
	}
	if err := s.lock(); err != nil {
		return "", err
	}
	listChanged := []string{"diff-files", "-z", "--name-only", noSubmodules}
	// Deletions go first and by force, since a file or a link may now stand where their folder was.
	for _, step := range []struct{ list, update []string }{
		{append(listChanged, "--diff-filter=D"), []string{"--force-remove"}},
		{listChanged, []string{"--add", "--remove", "--replace"}},
		{[]string{"ls-files", "-z", "--others", "--exclude-standard"}, []string{"--add", "--replace"}},
	} {
		listed, err := s.output(slices.Concat(step.list, specs)...)
		if err != nil {
			return "", err
		}
		if listed == "" {
			continue
		}
		listed = strings.ReplaceAll(listed, "/\x00", "\x00") // a nested repository has a final slash
		update := slices.Concat([]string{"update-index"}, step.update, []string{"-z", "--stdin"})
		if _, err := s.run(listed, update...); err != nil {
			s.discard("index") // git add stages all or nothing
			return "", err
		}
	}
	return s.Status()
}

// checkAddable refuses the paths that git add would.
func (s *Session) checkAddable(paths, specs []string) error {
	var mustMatch []string
	for n, path := range paths {
		for dir := filepath.Dir(filepath.Clean(path)); dir != "."; dir = filepath.Dir(dir) {
			if _, err := os.Readlink(filepath.Join(s.Dir, dir)); err == nil {
				return fmt.Errorf("%q lies beyond a symbolic link; name the link, or the file's real path", path)
			}
		}
		// A folder may be empty, unless it is itself ignored.
		if info, err := os.Lstat(filepath.Join(s.Dir, path)); err == nil && info.IsDir() {
			if _, err := s.output("check-ignore", "--quiet", "--", "./"+path); err != nil {
				continue
			}
		}
		mustMatch = append(mustMatch, specs[n])
	}
	if mustMatch == nil {
		return nil
	}
	list := []string{"ls-files", "--error-unmatch", "--cached", "--others", "--exclude-standard", "--"}
	if _, err := s.output(append(list, mustMatch...)...); err != nil {
		return errors.New("a path matches no file, or only ignored ones; check it with git_status")
	}
	return nil
}

// Commit commits what is staged.
func (s *Session) Commit(message string) (string, error) {
	staged, err := s.output("diff", "--cached", "--name-only", noSubmodules)
	switch {
	case strings.TrimSpace(message) == "":
		return "", errors.New("the commit needs a message")
	case err == nil && staged == "" && !exists(s.path("MERGE_HEAD")):
		return "", errors.New("nothing is staged; call git_add first")
	case exists(filepath.Join(s.GitDir, "MERGE_AUTOSTASH")):
		return "", errors.New("this merge has stashed changes, which the broker does not apply; run git commit instead")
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
		if err := checkName(name); err != nil {
			return "", err
		}
		if _, err := s.commitOf(from); err != nil {
			return "", err
		}
		// Git needs the start by its name, to tell what the branch tracks.
		if _, err := s.run("", "branch", "--", name, cmp.Or(from, "HEAD")); err != nil {
			return "", err
		}
		if err := s.keepTracking(name); err != nil {
			return "", err
		}
	}
	return s.run("", "branch", "--list", "--all", "--verbose")
}

// Switch changes branch. Git refuses where that would lose a change, or leave an operation halfway.
func (s *Session) Switch(name string, create bool) (string, error) {
	if err := checkName(name); err != nil {
		return "", err
	}
	if err := s.lock(); err != nil {
		return "", err
	}
	args := []string{"switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"}
	if create {
		args = append(args, "--create")
	}
	said, err := s.run("", append(args, name)...)
	trackingErr := s.keepTracking(name) // a post-checkout hook fails the command after the switch
	if err := errors.Join(err, trackingErr); err != nil {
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
	// The project's own refspecs could overwrite a branch. As an argument, ours would mark every branch for merging.
	key := "remote." + remote + ".fetch"
	s.config = slices.DeleteFunc(s.config, func(entry setting) bool { return entry.key == key })
	s.config = append(s.config, setting{key, "+refs/heads/*:refs/remotes/" + remote + "/*"})
	if err := s.writeConfig(); err != nil {
		return "", err
	}
	return s.run("", "fetch", "--verbose", "--no-prune", "--no-recurse-submodules", "--", remote)
}

// Push sends a branch, by default the current one, to the branch of that name.
// A branch that tracks none then tracks that one.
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
	args := []string{"push", "--no-follow-tags", "--recurse-submodules=no"}
	if s.value("branch."+branch+".merge") == "" {
		args = append(args, "--set-upstream")
	}
	said, err := s.run("", append(args, "--", remote, ref+":"+ref)...)
	if err != nil {
		return "", err
	}
	if err := s.keepTracking(branch); err != nil {
		said += fmt.Sprintf("The push has landed, but: %v\n", err)
	}
	return said, nil
}
