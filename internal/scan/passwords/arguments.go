package passwords

import (
	"regexp"
	"slices"
	"strings"
)

// program says which of a program's options take a secret, where their names do not tell.
type program struct {
	subcommand string   // that must come first
	options    []string // whose value follows, or is attached
	attached   []string // whose value can only be attached
	logins     []string // whose value is USER:PASSWORD
	flags      string   // letters of options without a value, which may stand before another as in -sSu
}

var (
	dashP         = []string{"-p"}
	mysql         = program{attached: dashP}
	registryLogin = program{subcommand: "login", options: dashP}
	redis         = program{options: []string{"-a"}}
	mongo         = program{options: dashP}
	ldap          = program{options: []string{"-w"}}
	sqlServer     = program{options: []string{"-P"}}
	httpie        = program{logins: []string{"-a", "--auth"}}

	programs = map[string]program{
		"mysql": mysql, "mysqldump": mysql, "mysqladmin": mysql, "mysqlimport": mysql, "mysqlcheck": mysql,
		"mysqlshow": mysql, "mysqlsh": mysql, "mariadb": mysql, "mariadb-dump": mysql, "mariadb-admin": mysql,
		"7z": mysql, "7za": mysql, "rar": mysql, "unrar": mysql,
		"docker": registryLogin, "podman": registryLogin, "nerdctl": registryLogin, "buildah": registryLogin,
		"skopeo": registryLogin, "helm": registryLogin, "oras": registryLogin, "crane": registryLogin,
		"az": registryLogin, "oc": registryLogin, "cf": registryLogin,
		"redis-cli": redis, "valkey-cli": redis, "redis-benchmark": redis,
		"mongo": mongo, "mongosh": mongo, "mongodump": mongo, "mongorestore": mongo, "mongoexport": mongo,
		"mongoimport": mongo, "cqlsh": mongo, "cypher-shell": mongo, "twine": mongo, "sshpass": mongo,
		"ldapsearch": ldap, "ldapadd": ldap, "ldapmodify": ldap, "ldapdelete": ldap, "ldapwhoami": ldap,
		"sqlcmd": sqlServer, "bcp": sqlServer, "zip": sqlServer, "unzip": sqlServer, "ipmitool": sqlServer,
		"mosquitto_pub": sqlServer, "mosquitto_sub": sqlServer, //nolint:misspell // the programs are spelled so
		"http": httpie, "https": httpie, "xh": httpie,
		"curl":       {logins: []string{"-u", "-U", "--user", "--proxy-user"}, flags: "sSfLkviIgGnNO"},
		"openssl":    {subcommand: "enc", options: []string{"-k", "-K"}},
		"ssh-keygen": {options: []string{"-N", "-P"}},
		"gh":         {subcommand: "secret", options: []string{"-b", "--body"}},
		"htpasswd":   {},
	}

	// runners run a program that stands somewhere among their arguments.
	runners = strings.Fields("sudo doas env time timeout nice nohup exec command xargs watch eval ssh sshpass " +
		"docker docker-compose podman nerdctl kubectl oc npx uvx uv poetry bundle")

	secretOption = regexp.MustCompile(`(?i)^--?(?:[\w.-]*` + secretName + `|oauth2-bearer|requirepass|otp)$`)
	assignment   = regexp.MustCompile(`^(?:--?[\w-]+=)??-{0,2}([\w.:/-]+)=`)
	batchFlag    = regexp.MustCompile(`^-[a-zA-Z]*b[a-zA-Z]*$`)
	portMapping  = regexp.MustCompile(`^[\d.]+(?::\d+)+$`)
)

func programName(w word) string {
	return strings.TrimSuffix(strings.ToLower(w.text[strings.LastIndexAny(w.text, `/\`)+1:]), ".exe")
}

// inArguments hides the passwords among a command's words. In prose, a command may start at any word.
func inArguments(words []word, prose bool, hide func(word)) {
	if len(words) == 0 {
		return
	}
	anywhere := prose || slices.Contains(runners, programName(words[0]))
	seen := map[string]bool{} // so that the work stays linear
	for n, w := range words {
		name := programName(w)
		if _, known := programs[name]; known && (n == 0 || anywhere) && !seen[name] {
			seen[name] = true
			inOptions(name, words[n+1:], hide)
		}
		switch {
		case strings.HasPrefix(w.text, "pass:"): // as openssl takes it
			hide(w.from(len("pass:")))
		case n+1 < len(words) && takesSecret(words, n) && !strings.HasPrefix(words[n+1].text, "-"):
			hide(words[n+1])
		}
	}
}

// takesSecret reports whether the word after words[n] is a secret, in any program.
func takesSecret(words []word, n int) bool {
	text := words[n].text
	if strings.HasPrefix(text, "-") {
		negated := strings.HasPrefix(text, "--no-") || strings.HasPrefix(text, "--ask-")
		return !negated && text != "--with-token" && secretOption.MatchString(text)
	}
	// As in `aws configure set aws_secret_access_key VALUE`.
	setting := n > 1 && words[n-1].text == "set" && strings.HasPrefix(words[n-2].text, "config")
	return setting && isSecretName.MatchString(text)
}

func inOptions(name string, args []word, hide func(word)) {
	p := programs[name]
	if name == "htpasswd" && slices.ContainsFunc(args, func(w word) bool { return batchFlag.MatchString(w.text) }) {
		hide(args[len(args)-1])
	}
	if p.subcommand != "" {
		at := slices.IndexFunc(args, func(w word) bool { return w.text == p.subcommand })
		if at < 0 {
			return
		}
		args = args[at+1:]
	}
	for n, arg := range args {
		if name == "sshpass" && !strings.HasPrefix(arg.text, "-") && (n == 0 || args[n-1].text != "-P") {
			return // the options from here on are those of the program that it runs
		}
		if value, ok := p.valueOf(p.options, args[n:]); ok && !portMapping.MatchString(value.text) {
			hide(value)
		}
		if value, ok := p.valueOf(p.attached, args[n:n+1]); ok {
			hide(value)
		}
		if login, ok := p.valueOf(p.logins, args[n:]); ok {
			hide(secretOfLogin(login))
		}
	}
}

// valueOf returns the value of the first argument, if that is one of the options.
func (p program) valueOf(options []string, args []word) (word, bool) {
	rest, isOption := strings.CutPrefix(args[0].text, "-")
	if !isOption {
		return word{}, false
	}
	for _, option := range options {
		value, found := strings.CutPrefix(strings.TrimLeft(rest, p.flags), option[1:])
		long := len(option) > 2
		switch {
		case !found:
		case value == "" && len(args) > 1:
			return args[1], !strings.HasPrefix(args[1].text, "-")
		case !long || strings.HasPrefix(value, "="):
			return args[0].from(len(args[0].text) - len(strings.TrimPrefix(value, "="))), true
		}
	}
	return word{}, false
}

// secretOfLogin returns the password of USER:PASSWORD, or the key of KEY: as some APIs take it.
func secretOfLogin(login word) word {
	user, password, found := strings.Cut(login.text, ":")
	switch {
	case !found:
		return word{}
	case password == "":
		return login.slice(0, len(user))
	}
	return login.from(len(user) + 1)
}
