package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/local"
)

// route checks a remote, and pins each of its URLs that the gateway serves to the gateway,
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
	hosts, err := machine.Hosts(home)
	if err != nil && !errors.Is(machine.CheckHostFile(home), machine.ErrNotEnrolled) {
		return "", fmt.Errorf("cannot tell which hosts the gateway serves (%w); run `gitgrant doctor` on the host", err)
	}
	var pinned []setting
	var governed bool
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
			served, err := s.servedURL(hosts, effective, written[min(n, len(written)-1)])
			if err != nil {
				return "", err
			}
			// A repository in the project would run its own hooks on the host.
			if path := strings.TrimPrefix(effective, "file://"); s.Holds(path) || !strings.Contains(effective, ":") && s.Holds(filepath.Join(s.Dir, path)) {
				return "", fmt.Errorf("the remote %s lies inside the project, so the broker does not use it", remote)
			}
			pinned, governed = append(pinned, setting{key: key, value: cmp.Or(served, effective)}), governed || served != ""
		}
	}
	if governed {
		helper, err := local.FindProgram(machine.HelperName)
		if err != nil {
			return "", err
		}
		s.environ = append(s.environ, local.EnvHome+"="+string(home), "PATH="+strings.Join(append(s.hostPath(), filepath.Dir(helper)), string(os.PathListSeparator)))
		for _, entry := range machine.HelperSettings {
			pinned = append(pinned, setting{entry.Name, entry.Value})
		}
	}
	// The URLs are final now, so no rewrite may apply again.
	s.config = append(slices.DeleteFunc(s.config, func(e setting) bool { return e.key == fetchKey || e.key == pushKey || strings.HasPrefix(e.key, "url.") }), pinned...)
	return remote, s.writeConfig()
}

// servedURL returns the gateway's URL for the first spelling that it serves, or "". In doubt it fails.
func (s *Session) servedURL(hosts []string, spellings ...string) (string, error) {
	for _, url := range spellings {
		origin, path, ok := machine.Match(hosts, url)
		if !ok && len(hosts) > 0 {
			origin, path, ok = machine.Match(hosts, s.resolveAlias(url))
		}
		if !ok {
			continue
		}
		conn, err := local.Greet(local.Hello{URL: origin + "/" + path})
		if err != nil {
			return "", err
		}
		if conn.Close(); conn.Welcome.Served {
			return "gitgrant::" + origin + "/" + path, nil
		}
	}
	return "", nil
}

var (
	sshURL  = regexp.MustCompile(`^(?:ssh://)?(?:[^@/]+@)?(\w[\w.-]*)(?::\d+/|[:/])([^/].*)$`)
	sshHost = regexp.MustCompile(`(?m)^hostname (\S+)`)
)

// resolveAlias asks ssh which host a name in its config stands for. That opens no connection.
func (s *Session) resolveAlias(url string) string {
	parts := sshURL.FindStringSubmatch(url)
	if parts == nil || !strings.Contains(url, ":") {
		return ""
	}
	out, _ := exec.CommandContext(s.ctx, "ssh", "-G", parts[1]).Output() // without ssh there is no alias
	if host := sshHost.FindSubmatch(out); host != nil {
		return string(host[1]) + ":" + parts[2]
	}
	return ""
}
