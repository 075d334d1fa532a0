package lfsagent

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/git/gitconfig"
)

// place is where a transfer goes, which Git LFS does not tell its agent.
type place struct {
	remote          string
	endpoint        string // the LFS server's URL
	elsewhere       bool   // the config names an endpoint that is not the remote's own
	gitDir, tempDir string
}

func (p place) repoURL() string { return strings.TrimSuffix(p.endpoint, "/info/lfs") }

// httpEndpoint returns the LFS server of a repository that is reached over HTTP.
func httpEndpoint(url string) string { return strings.TrimSuffix(url, ".git") + ".git/info/lfs" }

// identity is the same for every spelling of a repository or of its own LFS server.
func identity(url string) string {
	remote := route.Parse(strings.TrimSuffix(url, "/info/lfs"))
	return remote.Host + "/" + strings.ToLower(strings.TrimSuffix(remote.Path, ".git"))
}

func git(args ...string) (string, error) {
	out, err := exec.Command("git", args...).Output()
	return strings.TrimSuffix(string(out), "\n"), err
}

// settings are those that decide the endpoint. The first value of a key counts.
type settings []gitconfig.Entry

func readSettings(source ...string) settings {
	out, _ := git(slices.Concat([]string{"config", "-z"}, source, []string{"--get-regexp", `^(lfs\.(url|pushurl|storage)|remote\..*url|url\..*insteadof)$`})...) // none is fine
	s := gitconfig.Values(out)
	slices.Reverse(s)
	return s
}

func (s settings) first(keys ...string) string {
	for _, key := range keys {
		if at := slices.IndexFunc(s, func(entry gitconfig.Entry) bool { return entry.Key == key }); at >= 0 {
			return s[at].Value
		}
	}
	return ""
}

// rewrite applies the longest insteadOf, and takes the helper's prefix off again.
func (s settings) rewrite(url string) string {
	base, prefix := "", ""
	for _, entry := range s {
		name, ok := strings.CutSuffix(entry.Key, ".insteadof")
		if ok && strings.HasPrefix(url, entry.Value) && len(entry.Value) > len(prefix) {
			base, prefix = strings.TrimPrefix(name, "url."), entry.Value
		}
	}
	return strings.TrimRight(strings.TrimPrefix(base+strings.TrimPrefix(url, prefix), "gitgrant::"), "/")
}

// locate follows the order that Git LFS documents.
func locate(remote string, upload bool) (place, error) {
	dirs, err := git("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	if err != nil {
		return place{}, errors.New("git finds no repository here")
	}
	p, config := place{remote: remote}, readSettings()
	var common string
	p.gitDir, common, _ = strings.Cut(dirs, "\n")
	storage := cmp.Or(config.first("lfs.storage"), "lfs")
	if p.tempDir = filepath.Join(storage, "tmp"); !filepath.IsAbs(storage) {
		p.tempDir = filepath.Join(common, p.tempDir)
	}
	own, named := []string{"remote." + remote + ".url"}, []string{"lfs.url", "remote." + remote + ".lfsurl"}
	if upload {
		own, named = []string{"remote." + remote + ".pushurl", own[0]}, []string{"lfs.pushurl", named[0], "remote." + remote + ".lfspushurl", named[1]}
	}
	committed := []string{"--blob", "HEAD:.lfsconfig"}
	if _, err := os.Stat(".lfsconfig"); err == nil {
		committed = []string{"--file", ".lfsconfig"}
	}
	ownEndpoint := config.rewrite(cmp.Or(config.first(own...), remote))
	if route.Parse(ownEndpoint).IsHTTP() { // Git LFS takes an SSH URL or a path as it stands
		ownEndpoint = httpEndpoint(ownEndpoint)
	}
	p.endpoint = ownEndpoint
	if url := append(config, readSettings(committed...)...).first(named...); url != "" {
		p.endpoint = config.rewrite(url)
	}
	p.elsewhere = identity(p.endpoint) != identity(ownEndpoint)
	return p, nil
}
