package route

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// Governed returns the plain URL of a remote whose owner is governed, and "" for any other. In doubt it fails.
// ssh is the shell command that would reach an SSH remote, whose config may know the host by another name.
func Governed(r Remote, ssh string) (string, error) {
	if r.Host == "" {
		return "", nil
	}
	home, err := local.FindHome()
	if err != nil {
		return "", err
	}
	table, err := Load(home)
	if err == nil {
		r = table.resolveAlias(r, ssh)
		url, named := table.find(r)
		if named || !table.Has(r) {
			return url, nil
		}
	}
	// The owner may have become governed a moment ago. Without an answer, what the machine remembers decides.
	_, _ = local.Refresh.Do(context.Background(), "", local.None{})
	table, err = Load(home)
	if err != nil {
		return "", fmt.Errorf("cannot tell which owners the gateway governs (%w); run `gitgrant doctor`", err)
	}
	return table.Governed(table.resolveAlias(r, ssh))
}

// Has reports whether the remote is on one of the forges.
func (t Table) Has(r Remote) bool { return slices.ContainsFunc(t.Origins(), r.IsOn) }

// Governed is the function of that name, by this table alone.
func (t Table) Governed(r Remote) (string, error) {
	if t.Has(r) && r.isAmbiguous() {
		return "", fmt.Errorf("%q is not a repository name: write it as owner/name", r.Path)
	}
	url, _ := t.find(r)
	return url, nil
}

// find also reports whether the owner is named, rather than taken for governed in doubt.
func (t Table) find(r Remote) (url string, named bool) {
	for _, origin := range t.Origins() {
		switch owners := t[origin]; {
		case !r.IsOn(origin):
		case owners.has(r.Owner()):
			return origin + "/" + r.Path, true
		case !owners.Complete:
			url = origin + "/" + r.Path
		}
	}
	return url, false
}

// resolveAlias asks ssh which host a name stands for, where that could matter. It opens no connection.
func (t Table) resolveAlias(r Remote, ssh string) Remote {
	if r.Scheme != "ssh" || t.Has(r) || strings.HasPrefix(r.Host, "-") {
		return r
	}
	matters := false
	for _, owners := range t {
		matters = matters || !owners.Complete || owners.has(r.Owner())
	}
	if !matters {
		return r
	}
	out, _ := Shell(ssh, "-G", r.Alias).Output() // an ssh without -G has no aliases that we could learn
	for line := range strings.Lines(string(out)) {
		if host, ok := strings.CutPrefix(strings.TrimSpace(line), "hostname "); ok {
			r.setHost(host)
		}
	}
	return r
}

// Shell returns a configured command with arguments, as git would run it.
func Shell(command string, args ...string) *exec.Cmd {
	if !strings.ContainsAny(command, "|&;<>()$`\\\"' \t\n*?[#~=%") {
		return exec.Command(command, args...)
	}
	return exec.Command("sh", append([]string{"-c", command + ` "$@"`, command}, args...)...)
}
