package machine

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
)

// lfsFileName is included in repositories that have a remote on a governed forge.
const lfsFileName = "lfs.gitconfig"

// noCertificate names a client certificate that does not exist. Where it applies, git's own transport and Git LFS
// fail before they send a byte. Git matches such a setting to a URL whatever its login, port and letter case.
const noCertificate = "/this-url-must-go-through-gitgrant/run-gitgrant-doctor"

// noProxy is no valid address. It stops plain http too, and git quotes it in its error, but NO_PROXY can lift it.
const noProxy = "gitgrant-cannot-route-this-url:use-the-plain-https-url-or-run-gitgrant-doctor"

// Setting returns git's syntax for one setting.
func Setting(key, value string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	first, last := strings.Index(key, "."), strings.LastIndex(key, ".")
	text := "[" + key[:first]
	if last > first {
		text += ` "` + quote(key[first+1:last]) + `"`
	}
	if value == "" || strings.ContainsAny(value, " \t\r\n\v\f#;\"\\") {
		value = `"` + quote(value) + `"`
	}
	return text + "]\n\t" + key[last+1:] + " = " + value + "\n"
}

// configText writes each heading once for the settings that follow it, since every git command reads the file.
func configText(settings []Variable) []byte {
	text, last := []byte("# The gitgrant service rewrites this file.\n"), ""
	for _, s := range settings {
		heading, line, _ := strings.Cut(Setting(s.Name, s.Value), "\n")
		if heading != last {
			text, last = append(text, heading+"\n"...), heading
		}
		text = append(text, line...)
	}
	return text
}

// HelperSettings returns the git config that the helper needs, as a remote helper and as the agent of Git LFS.
func HelperSettings(table route.Table) []Variable {
	settings := []Variable{
		{"protocol.gitgrant.allow", "always"}, // for submodules
		// Git LFS reads a rewritten URL as one with an empty host.
		{"lfs.gitgrant://.standalonetransferagent", "gitgrant"},
		{"lfs.customtransfer.gitgrant.path", HelperName},
		{"lfs.customtransfer.gitgrant.args", "--lfs-agent"},
		// Its agents get objects one by one, and each download costs a batch call too,
		// so three times the usual number run.
		{"lfs.concurrenttransfers", "24"},
	}
	for _, origin := range table.Origins() {
		f := forgeAt(origin)
		// Git LFS minds the letter case of a host, and drops the port of an SSH remote.
		hosts := distinct(append(casings(f.host), f.name, "www."+f.host, f.name+"."+f.port))
		for _, host := range hosts {
			for _, scheme := range []string{"https", "http"} {
				key := "lfs." + scheme + "://" + host + ".standalonetransferagent"
				settings = append(settings, Variable{key, "gitgrant"})
			}
		}
	}
	return settings
}

// sharedSettings are those of both host files.
func sharedSettings(table route.Table) []Variable {
	settings := append(HelperSettings(table), Variable{"core.sshCommand", local.SSHCommand})
	for _, origin := range table.Origins() {
		// From git 2.36 on, this gives Git LFS its agent for every other spelling of the host.
		host := "*" + anyCase(forgeAt(origin).name) + "*"
		for _, pattern := range []string{"*://" + host + "/**", host + "/**"} {
			key := "includeIf.hasconfig:remote.*.url:" + pattern + ".path"
			settings = append(settings, Variable{key, lfsFileName})
		}
	}
	return settings
}

// execPathSettings go with the exec path, which routes https by itself. Should an agent's
// tool replace that path, or Git LFS make a call of its own, the forge cannot be reached.
func execPathSettings(table route.Table) []Variable {
	settings := sharedSettings(table)
	for _, origin := range table.Origins() {
		settings = append(settings, forgeAt(origin).unreachable("")...)
		for _, owner := range plainOwners(table[origin]) {
			settings = append(settings, rewrites(origin, owner, "")...)
		}
	}
	return settings
}

// rewritingSettings route without the exec path. A URL that no prefix can catch, such as one with a login, is refused.
func rewritingSettings(table route.Table) []Variable {
	settings := sharedSettings(table)
	for _, origin := range table.Origins() {
		for _, prefix := range forgeAt(origin).httpPrefixes() {
			settings = append(settings, Variable{"url.gitgrant::" + prefix + ".insteadOf", prefix})
		}
		for _, owner := range plainOwners(table[origin]) {
			settings = append(settings, forgeAt(origin).unreachable(owner+"/")...)
			settings = append(settings, rewrites(origin, owner, "gitgrant::")...)
		}
	}
	return settings
}

func unreachable(section string) []Variable {
	return []Variable{{section + ".sslCert", noCertificate}, {section + ".sslKey", noCertificate}}
}

// rewrites send an owner's usual spellings to https. Git takes the longest prefix, so these outrank
// a person's rule for the whole host. They hold where an agent names an ssh command of its own.
func rewrites(origin, owner, helper string) (settings []Variable) {
	f := forgeAt(origin)
	section := "url." + helper + origin + "/" + owner + "/"
	for _, prefix := range slices.Concat(f.httpPrefixes(), f.otherPrefixes()) {
		settings = append(settings,
			Variable{section + ".insteadOf", prefix + owner + "/"},
			Variable{section + ".pushInsteadOf", prefix + owner + "/"})
	}
	return settings
}

// plainOwners returns the usual letter cases of each owner that is not a pattern.
func plainOwners(owners route.Owners) (names []string) {
	for _, name := range owners.Names {
		if !strings.ContainsAny(name, `*?[\`) {
			names = append(names, casings(name)...)
		}
	}
	return distinct(names)
}

func casings(name string) []string {
	if name == "" {
		return nil
	}
	lower := strings.ToLower(name)
	branded := strings.Replace(lower, "github", "GitHub", 1)
	return distinct([]string{name, lower, branded, strings.ToUpper(lower[:1]) + lower[1:], strings.ToUpper(name)})
}

// anyCase returns a pattern of git's that matches the name in any letter case.
func anyCase(name string) string {
	var pattern strings.Builder
	for _, r := range name {
		if unicode.IsLetter(r) {
			pattern.WriteString("[" + string(r) + string(unicode.ToUpper(r)) + "]")
		} else {
			pattern.WriteRune(r)
		}
	}
	return pattern.String()
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}

// forge is an origin in parts. The host is the name and the port, which is empty or starts with a colon.
type forge struct{ origin, host, name, port string }

func forgeAt(origin string) forge {
	u, _ := url.Parse(origin) // it has been checked
	name := strings.TrimSuffix(u.Host, ":"+u.Port())
	return forge{origin: origin, host: u.Host, name: name, port: u.Host[len(name):]}
}

// unreachable covers a path under each name of the forge that git does not take for the same.
func (f forge) unreachable(path string) (settings []Variable) {
	for _, host := range []string{f.host, "www." + f.host, f.name + "." + f.port} {
		secure, plain := "http.https://"+host+"/"+path, "http.http://"+host+"/"+path
		settings = append(settings, unreachable(secure)...)
		settings = append(settings, Variable{secure + ".proxy", noProxy}, Variable{plain + ".proxy", noProxy})
	}
	return settings
}

func (f forge) httpPrefixes() []string {
	prefixes := []string{f.origin + "/", "http://" + f.host + "/"}
	if f.port == "" && strings.HasPrefix(f.origin, "https:") {
		prefixes = append(prefixes, f.origin+":443/")
	}
	return distinct(prefixes)
}

func (f forge) otherPrefixes() []string {
	prefixes, logins := []string{"git://" + f.host + "/"}, []string{"git@"}
	if subdomain, ok := strings.CutSuffix(f.name, ".ghe.com"); ok {
		logins = append(logins, subdomain+"@")
	}
	for _, login := range logins {
		ssh := "ssh://" + login
		prefixes = append(prefixes, login+f.name+":", ssh+f.name+"/", ssh+f.name+":22/", ssh+f.host+"/")
	}
	return distinct(prefixes)
}
