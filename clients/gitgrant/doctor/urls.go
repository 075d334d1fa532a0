package doctor

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/git/gitconfig"
	"github.com/gitgrant/gitgrant/internal/scan/passwords"
)

func hideLogin(text string) string { return passwords.ReplaceLogins(text, "…@") }

// config returns the keys and values that match.
func (e *exam) config(pattern string) []gitconfig.Entry {
	out, _ := e.run("", "git", "config", "-z", "--get-regexp", pattern) // there may be none
	return gitconfig.Values(out)
}

func (e *exam) governs(url string) bool {
	plain, _ := e.table.Governed(route.Parse(url)) // the helper refuses what is in doubt
	return plain != ""
}

// checkURLs asks git itself where an agent's fetch and push would go: for each governed owner,
// and for each prefix of theirs that the config rewrites. The helper sees whatever stays on the forge.
func (e *exam) checkURLs() {
	if len(e.table) == 0 {
		return
	}
	var probes, args []string
	for _, entry := range e.config(`^url\..*insteadof$`) {
		if probe := entry.Value + "NAME"; e.governs(probe) {
			probes = append(probes, probe)
		}
	}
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
		e.checkProbe(line, probes)
	}
	e.checkSeveralURLs()
	if len(e.findings) == before {
		e.ok("urls", "fetches and pushes for %s go through the gateway", e.describeOwners())
	}
}

func (e *exam) describeOwners() string {
	var forges []string
	for _, origin := range e.table.Origins() {
		owners := "every owner"
		if e.table[origin].Complete {
			owners = strings.Join(e.table[origin].Names, ", ")
		}
		forges = append(forges, owners+" on "+origin)
	}
	return strings.Join(forges, " and ")
}

var probeLine = regexp.MustCompile(`^gitgrant-probe-(\d+)\t(.*) \((fetch|push)\)`)

func (e *exam) checkProbe(line string, probes []string) {
	parts := probeLine.FindStringSubmatch(line)
	if parts == nil {
		return
	}
	var n int
	effective, op := parts[2], parts[3]
	if _, err := fmt.Sscan(parts[1], &n); err != nil || n >= len(probes) {
		return
	}
	// Over SSH the helper also looks behind a host's alias.
	if remote := route.Parse(effective); remote.Scheme == "ssh" || remote.IsHTTP() && e.table.Has(remote) {
		return
	}
	e.note(Fail, "urls", hideLogin(fmt.Sprintf("a %s of %s goes around the gateway, to %s", op, probes[n], effective)),
		"remove that insteadOf or pushInsteadOf; "+
			"`git config --show-origin --get-regexp '^url\\.'` shows where it stands")
}

// checkSeveralURLs finds a remote that git would push to only in part: once
// a pushInsteadOf matches one of a remote's URLs, git leaves out the others.
func (e *exam) checkSeveralURLs() {
	governed, other := map[string]bool{}, map[string]bool{}
	for _, entry := range e.config(`^remote\..*\.url$`) {
		name := strings.TrimSuffix(strings.TrimPrefix(entry.Key, "remote."), ".url")
		if e.governs(entry.Value) {
			governed[name] = true
		} else {
			other[name] = true
		}
		if governed[name] && other[name] && e.config(`^remote\.`+regexp.QuoteMeta(name)+`\.pushurl$`) == nil {
			e.note(Warn, "urls", "a push to remote "+name+" goes only to its governed URLs",
				"name each URL with `git remote set-url --add --push`")
		}
	}
}
