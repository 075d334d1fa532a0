package doctor

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/baseurl"
)

var userinfo = regexp.MustCompile(`://[^/@]*@`)

// hideLogin takes out what may be a token.
func hideLogin(text string) string { return userinfo.ReplaceAllString(text, "://…@") }

// config returns the keys and values that match.
func (e *exam) config(pattern string) (entries [][2]string) {
	out, _ := e.run("", "git", "config", "-z", "--get-regexp", pattern) // there may be none
	for entry := range strings.SplitSeq(out, "\x00") {
		if key, value, ok := strings.Cut(entry, "\n"); ok {
			entries = append(entries, [2]string{key, value})
		}
	}
	return entries
}

// checkURLs asks git itself where an agent's fetch and push would go: for each host, for each
// prefix that the user's config rewrites, and for the remotes of the current repository.
func (e *exam) checkURLs() {
	if len(e.hosts) == 0 {
		return
	}
	var probes []string
	for _, origin := range e.hosts {
		host, _, _ := strings.Cut(baseurl.Host(origin), ":")
		probes = append(probes, origin+"/OWNER/NAME", "git@"+host+":OWNER/NAME")
	}
	for _, entry := range e.config(`^url\..*insteadof$`) {
		probes = append(probes, entry[1]+"…")
	}
	var args []string
	for n, probe := range probes {
		args = append(args, "-c", fmt.Sprintf("remote.gitgrant-probe-%d.url=%s", n, probe))
	}
	dir := ""
	if _, err := e.run(dir, "git", "rev-parse", "--git-dir"); err != nil {
		dir, _ = os.MkdirTemp("", "gitgrant-doctor-") // a failure shows below
		defer os.RemoveAll(dir)
		_, _ = e.run("", "git", "init", "--quiet", "--template=", dir+"/")
	}
	out, err := e.run(dir, "git", append(args, "remote", "--verbose")...)
	if err != nil {
		e.note(Fail, "urls", "git cannot list remotes", "run `git config --list` to see what is wrong with its config")
		return
	}
	before := len(e.findings)
	for line := range strings.Lines(out) {
		e.checkURL(line, probes)
	}
	if len(e.findings) == before {
		e.ok("urls", "fetches and pushes for %s go through the gateway", strings.Join(e.hosts, " "))
	}
	if repo := machine.GitHubRepo(e.home); repo != "" {
		e.ok("gh", "it finds this repository only with GH_REPO=%s, which `gitgrant run` sets; API access is separate, through `gitgrant mcp`", repo)
	}
}

var remoteLine = regexp.MustCompile(`^(\S+)\t(.*) \((fetch|push)\)`)

func (e *exam) checkURL(line string, probes []string) {
	parts := remoteLine.FindStringSubmatch(line)
	if parts == nil || strings.HasPrefix(parts[2], "gitgrant::") {
		return
	}
	name, effective, op := "remote "+parts[1], parts[2], parts[3]
	_, _, served := machine.Match(e.hosts, effective)
	fix := "set the remote to its plain https URL, or remove the insteadOf or pushInsteadOf that outranks gitgrant's"
	var n int
	if _, err := fmt.Sscanf(parts[1], "gitgrant-probe-%d", &n); err == nil && n < len(probes) {
		_, _, asked := machine.Match(e.hosts, probes[n])
		name, served = probes[n], served || asked
		fix = "remove that insteadOf or pushInsteadOf, which outranks gitgrant's; `git config --show-origin --get-regexp '^url\\.'` shows where it stands"
	}
	if served {
		e.note(Fail, "urls", hideLogin(fmt.Sprintf("a %s of %s goes around the gateway, to %s", op, name, effective)), fix)
	}
}
