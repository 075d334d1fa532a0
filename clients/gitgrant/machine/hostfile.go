package machine

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/atomicfile"
	"github.com/gitgrant/gitgrant/internal/baseurl"
	"github.com/gitgrant/gitgrant/internal/local"
	"github.com/gitgrant/gitgrant/internal/reponame"
)

// HelperName is the program that git starts for a rewritten URL.
const HelperName = "git-remote-gitgrant"

// WriteHostFile makes the host file name exactly the hosts of the home's enrolments.
func WriteHostFile(home local.Home) error {
	var origins []string
	for _, dir := range Folders(home) {
		if e, err := Load(dir); err == nil { // its own account hears why not
			origins = append(origins, e.Hosts...)
		}
	}
	slices.Sort(origins)
	text, err := hostConfig(slices.Compact(origins))
	if err != nil {
		return err
	}
	if err := local.CheckWriters(string(home), local.Self()); err != nil {
		return err
	}
	if old, err := os.ReadFile(home.HostFile()); err == nil && string(old) == text && local.CheckWriters(home.HostFile(), local.Self()) == nil {
		return nil
	}
	return atomicfile.Write(home.HostFile(), []byte(text), 0o644)
}

var rewriteHeading = regexp.MustCompile(`(?m)^\[url "gitgrant::(.*)/"\]$`)

// Hosts returns the origins that the host file names.
func Hosts(home local.Home) (origins []string, _ error) {
	text, err := os.ReadFile(home.HostFile())
	for _, match := range rewriteHeading.FindAllSubmatch(text, -1) {
		origins = append(origins, string(match[1]))
	}
	return origins, err
}

// HelperSettings are the git config that the helper needs.
var HelperSettings = []Variable{
	{"protocol.gitgrant.allow", "always"}, // for submodules
	// Git LFS reads a rewritten URL as one with an empty host.
	{"lfs.gitgrant://.standalonetransferagent", "gitgrant"},
	{"lfs.customtransfer.gitgrant.path", HelperName},
	{"lfs.customtransfer.gitgrant.args", "--lfs-agent"},
	// Its agents get objects one by one, and each download costs a batch call too, so three times the usual number run.
	{"lfs.concurrenttransfers", "24"},
}

// Setting returns git's syntax for one setting.
func Setting(key, value string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	text := "[" + key[:first]
	if last > first {
		text += ` "` + quote(key[first+1:last]) + `"`
	}
	return text + "]\n\t" + key[last+1:] + ` = "` + quote(value) + "\"\n"
}

func hostConfig(origins []string) (string, error) {
	if len(origins) == 0 {
		return "", nil
	}
	var text strings.Builder
	text.WriteString("# The gitgrant service rewrites this file.\n")
	for _, s := range HelperSettings {
		text.WriteString(Setting(s.Name, s.Value))
	}
	for _, given := range origins {
		origin, err := baseurl.ParseOrigin(given) // so that no text of the gateway's becomes config
		if err != nil {
			return "", fmt.Errorf("the gateway named a bad host: %w", err)
		}
		fmt.Fprintf(&text, "[url \"gitgrant::%s/\"]\n", origin)
		for _, spelling := range spellings(origin) {
			fmt.Fprintf(&text, "\tinsteadOf = %s\n", spelling)
		}
	}
	return text.String(), nil
}

func spellings(origin string) []string {
	u, _ := url.Parse(origin) // it has been checked
	host := strings.TrimSuffix(u.Host, ":"+u.Port())
	all, logins := []string{origin + "/"}, []string{"git"}
	if u.Scheme == "https" && u.Port() == "" {
		all = append(all, origin+":443/")
	}
	if subdomain, ok := strings.CutSuffix(host, ".ghe.com"); ok {
		logins = append(logins, subdomain)
	}
	for _, login := range logins {
		all = append(all, login+"@"+host+":", "ssh://"+login+"@"+host+"/", "ssh://"+login+"@"+host+":22/")
		if u.Port() != "" {
			all = append(all, "ssh://"+login+"@"+u.Host+"/")
		}
	}
	return all
}

var scpLike = regexp.MustCompile(`^(?:[^@/]+@)?([^:/]+):(.*)$`)

// Match returns a remote as an https URL, if it is on one of the origins, however it is spelled.
func Match(origins []string, remote string) (origin, path string, ok bool) {
	remote = strings.TrimPrefix(remote, "gitgrant::")
	u, err := url.Parse(remote)
	if parts := scpLike.FindStringSubmatch(remote); !strings.Contains(remote, "://") && parts != nil {
		u, err = &url.URL{Scheme: "ssh", Host: parts[1], Path: parts[2]}, nil
	}
	if err != nil {
		return "", "", false
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	for _, origin := range origins {
		served, _ := url.Parse(origin) // it has been checked
		samePort := !strings.HasPrefix(u.Scheme, "http") || u.Port() == served.Port() || served.Port() == "" && u.Port() == "443"
		if name := served.Hostname(); samePort && (host == name || host == "www."+name || host == "ssh."+name) {
			return origin, strings.Trim(u.Path, "/"), true
		}
	}
	return "", "", false
}

// GitHubRepo names the current folder's origin for gh, which does not recognise a rewritten remote. It is empty off the served hosts.
func GitHubRepo(home local.Home) string {
	origins, _ := Hosts(home) // without them nothing is rewritten
	remote, _ := exec.Command("git", "config", "remote.origin.url").Output()
	origin, path, ok := Match(origins, strings.TrimSpace(string(remote)))
	name, err := reponame.Parse(path)
	if !ok || err != nil {
		return ""
	}
	return baseurl.Host(origin) + "/" + string(name)
}
