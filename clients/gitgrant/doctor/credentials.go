package doctor

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

const outOfReach = "run agents under another account, or in a sandbox that cannot read your files"

// checkCredentials looks in the usual places, and says only where it found something.
func (e *exam) checkCredentials() {
	before := len(e.findings)
	found := func(what, fix string) {
		e.note(Warn, "credentials", hideLogin(what), fix)
		e.reach = append(e.reach, "a credential of yours")
	}
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN", "GITGRANT_TOKEN", "SSH_AUTH_SOCK"} {
		if os.Getenv(name) != "" {
			found("agents inherit $"+name, "unset it where agents start")
		}
	}
	for _, path := range e.credentialFiles() {
		found("an agent can read the credential in "+path, "remove it, or "+outOfReach)
	}
	for _, entry := range e.config(`^(credential\.(.*\.)?helper|http\.(.*\.)?extraheader|remote\..*url|url\..*insteadof)$`) {
		served := e.table.Has(route.Parse(entry.Value))
		switch key := entry.Key; {
		case entry.Value == "", e.isForAnotherHost(key):
		case strings.HasSuffix(key, "helper"), strings.HasSuffix(key, "extraheader"):
			found("git's "+key+" can give an agent your credential", "remove it, or "+outOfReach)
		case served && hasPassword.MatchString(key+" "+entry.Value):
			found("git's "+key+" holds a credential", "take it out of the URL, and revoke it")
		}
	}
	if login, _ := apiclient.LoadLogin(); time.Now().Before(login.Token.Expires) {
		path, _ := apiclient.LoginPath() // it has just been read
		rights := "administer, if you may"
		if login.Token.Kind == api.Personal {
			rights = "approve its own requests"
		}
		found("with the login in "+path+", an agent could "+rights, "run `gitgrantctl logout`, and use the console")
	}
	if _, err := machine.Load(string(e.home)); err == nil {
		// This key opens nothing but the gateway, so it does not bear on the verdict.
		key := e.home.Path(local.EnrolmentName)
		e.note(Warn, "credentials", "an agent can copy the machine's key from "+key+"; the gateway's rules still apply",
			"to keep it from agents, install the package and enrol with its service")
	}
	if len(e.findings) == before {
		e.ok("credentials", "none was found in the usual places")
	}
}

var scopedKey = regexp.MustCompile(`^(?:credential|http)\.(https?://[^*]+)\.\w+$`)

func (e *exam) isForAnotherHost(key string) bool {
	scope := scopedKey.FindStringSubmatch(key)
	if scope == nil {
		return false
	}
	return !e.table.Has(route.Parse(scope[1]))
}

var hasPassword = regexp.MustCompile(`https?://[^/@]*(:|gh[a-z]_|github_pat_)[^/@]*@`)

func (e *exam) credentialFiles() (paths []string) {
	home, _ := os.UserHomeDir() // without one, nothing is found there
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	var hosts []string
	for _, origin := range e.table.Origins() {
		host, _, _ := strings.Cut(baseurl.Host(origin), ":")
		hosts = append(hosts, host)
	}
	look := func(marks []string, candidates ...string) {
		for _, path := range candidates {
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
				continue
			}
			if text, _ := os.ReadFile(path); slices.ContainsFunc(marks, func(mark string) bool { return bytes.Contains(text, []byte(mark)) }) {
				paths = append(paths, path)
			}
		}
	}
	look(hosts, filepath.Join(home, ".git-credentials"), filepath.Join(config, "git", "credentials"), filepath.Join(home, ".netrc"), filepath.Join(home, "_netrc"),
		filepath.Join(cmp.Or(os.Getenv("GH_CONFIG_DIR"), filepath.Join(config, "gh")), "hosts.yml"), filepath.Join(os.Getenv("AppData"), "GitHub CLI", "hosts.yml"))
	keys, _ := filepath.Glob(filepath.Join(home, ".ssh", "*"))
	look([]string{"PRIVATE KEY"}, keys...)
	look([]string{"ggt_"}, os.Getenv("GITGRANT_TOKEN_FILE"))
	return paths
}
