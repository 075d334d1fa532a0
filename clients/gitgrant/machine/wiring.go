package machine

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/internal/atomicfile"
	"github.com/gitgrant/gitgrant/internal/baseurl"
	"github.com/gitgrant/gitgrant/internal/local"
)

// HostFile returns the path of the git config that agents include.
func HostFile(home string) string { return filepath.Join(home, "hosts.gitconfig") }

// WriteHostFile makes the host file name exactly these origins.
func WriteHostFile(home string, origins []string) error {
	text, err := hostConfig(origins)
	if err != nil {
		return err
	}
	if old, err := os.ReadFile(HostFile(home)); err == nil && string(old) == text {
		return os.Chmod(HostFile(home), 0o644)
	}
	return atomicfile.Write(HostFile(home), []byte(text), 0o644)
}

func hostConfig(origins []string) (string, error) {
	if len(origins) == 0 {
		return "", nil
	}
	var text strings.Builder
	text.WriteString("# The gitgrant service rewrites this file.\n[protocol \"gitgrant\"]\n\tallow = always\n")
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

// Variable is one environment variable.
type Variable struct{ Name, Value string }

// Wiring returns the variables that send git through the gateway. It keeps the
// GIT_CONFIG_* entries that getenv shows, and adds its own only once.
func Wiring(home string, getenv func(string) string) ([]Variable, error) {
	count := 0
	if text := getenv("GIT_CONFIG_COUNT"); text != "" {
		var err error
		if count, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || count < 0 {
			return nil, fmt.Errorf("GIT_CONFIG_COUNT is %q, which git cannot read; unset it", text)
		}
	}
	key := func(n int) string { return "GIT_CONFIG_KEY_" + strconv.Itoa(n) }
	value := func(n int) string { return "GIT_CONFIG_VALUE_" + strconv.Itoa(n) }
	at := count
	for n := range count {
		if getenv(key(n)) == "" {
			return nil, fmt.Errorf("GIT_CONFIG_COUNT is %d, but %s is not set, so git would not start; correct the count", count, key(n))
		}
		if strings.EqualFold(getenv(key(n)), "include.path") && getenv(value(n)) == HostFile(home) {
			at = n
		}
	}
	wiring := []Variable{
		{local.EnvHome, home},
		{key(at), "include.path"},
		{value(at), HostFile(home)},
		{"GIT_CONFIG_COUNT", strconv.Itoa(max(count, at+1))},
	}
	// This list outranks the host file's protocol setting.
	if allowed := getenv("GIT_ALLOW_PROTOCOL"); allowed != "" && !slices.Contains(strings.Split(allowed, ":"), "gitgrant") {
		wiring = append(wiring, Variable{"GIT_ALLOW_PROTOCOL", allowed + ":gitgrant"})
	}
	return wiring, nil
}
