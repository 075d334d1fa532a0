package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
)

// route checks a remote, and pins each URL of a governed owner to the helper,
// whatever its spelling and whatever the host's config would rewrite it to.
func (s *Session) route(remote string) (string, error) {
	remote = cmp.Or(remote, "origin")
	fetchKey, pushKey := "remote."+remote+".url", "remote."+remote+".pushurl"
	if s.value(fetchKey) == "" || checkName(remote) != nil {
		return "", fmt.Errorf("%q is not a remote that the project had when its person accepted it", remote)
	}
	home, err := local.FindHome()
	if err != nil {
		return "", err
	}
	table, err := route.Load(home)
	wired := err == nil
	if !wired && !errors.Is(machine.CheckHostFile(home), machine.ErrNotEnrolled) {
		return "", fmt.Errorf("cannot tell which owners are governed (%w); run `gitgrant doctor` on the host", err)
	}
	var pinned []setting
	for key, args := range map[string][]string{fetchKey: {"--all"}, pushKey: {"--all", "--push"}} {
		out, err := s.output(slices.Concat([]string{"remote", "get-url"}, args, []string{"--", remote})...)
		if err != nil {
			return "", err
		}
		written := s.values(key)
		if written == nil {
			written = s.values(fetchKey)
		}
		for n, effective := range strings.Split(strings.TrimSpace(out), "\n") {
			var served string
			if wired {
				served, err = governedURL(s.sshCommand(), effective, written[min(n, len(written)-1)])
			}
			if err != nil {
				return "", err
			}
			// A repository in the project would run its own hooks on the host.
			if path := strings.TrimPrefix(effective, "file://"); s.Holds(path) || !strings.Contains(effective, ":") && s.Holds(filepath.Join(s.Dir, path)) {
				return "", fmt.Errorf("the remote %s lies inside the project, so the broker does not use it", remote)
			}
			pinned = append(pinned, setting{key: key, value: cmp.Or(served, effective)})
		}
	}
	if wired { // even for another owner's remote, whose LFS server may be a governed repository's
		helper, err := local.FindProgram(machine.HelperName)
		if err != nil {
			return "", err
		}
		s.environ = append(s.environ, local.EnvHome+"="+string(home), "PATH="+strings.Join(append(s.hostPath(), filepath.Dir(helper)), string(os.PathListSeparator)))
		for _, entry := range machine.HelperSettings(table) {
			pinned = append(pinned, setting{entry.Name, entry.Value})
		}
	}
	// The URLs are final now, so no rewrite may apply again.
	s.config = append(slices.DeleteFunc(s.config, func(e setting) bool { return e.key == fetchKey || e.key == pushKey || strings.HasPrefix(e.key, "url.") }), pinned...)
	return remote, s.writeConfig()
}

// governedURL returns the helper's URL for the first spelling whose owner is governed, or "". In doubt it fails.
func governedURL(ssh string, spellings ...string) (string, error) {
	for _, spelling := range spellings {
		url, err := route.Governed(route.Parse(spelling), ssh)
		if err != nil {
			return "", err
		}
		if url != "" {
			return "gitgrant::" + url, nil
		}
	}
	return "", nil
}

// sshCommand returns the ssh that git will run, whose config may hold host aliases.
func (s *Session) sshCommand() string {
	for _, entry := range s.environ {
		if command, ok := strings.CutPrefix(entry, "GIT_SSH_COMMAND="); ok {
			return command
		}
	}
	return cmp.Or(s.value("core.sshcommand"), "ssh")
}
