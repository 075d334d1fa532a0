package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// Variable is one environment variable.
type Variable struct{ Name, Value string }

// Wiring returns the variables that send git through the gateway. It keeps the
// GIT_CONFIG_* entries that getenv shows, and adds its own only once.
func Wiring(home local.Home, getenv func(string) string) ([]Variable, error) {
	count := 0
	if text := getenv("GIT_CONFIG_COUNT"); text != "" {
		var err error
		if count, err = strconv.Atoi(strings.TrimSpace(text)); err != nil || count < 0 {
			return nil, local.Problemf("unset it",
				"GIT_CONFIG_COUNT is %q, which git cannot read", text)
		}
	}
	key := func(n int) string { return "GIT_CONFIG_KEY_" + strconv.Itoa(n) }
	value := func(n int) string { return "GIT_CONFIG_VALUE_" + strconv.Itoa(n) }
	at := count
	for n := range count {
		if getenv(key(n)) == "" {
			return nil, local.Problemf("correct the count",
				"GIT_CONFIG_COUNT is %d, but %s is not set, so git would not start", count, key(n))
		}
		ours := getenv(value(n)) == home.HostFile() || getenv(value(n)) == home.ExecHostFile()
		if ours && strings.EqualFold(getenv(key(n)), "include.path") {
			at = n
		}
	}
	wiring := []Variable{
		{local.EnvHome, string(home)},
		{key(at), "include.path"},
		{value(at), IncludedFile(home)},
		{"GIT_CONFIG_COUNT", strconv.Itoa(max(count, at+1))},
	}
	if usesExecPath {
		wiring = append(wiring, Variable{"GIT_EXEC_PATH", home.ExecPath()})
		if own := getenv("GIT_EXEC_PATH"); own != "" && own != home.ExecPath() && !local.IsExecPath(own) {
			wiring = append(wiring, Variable{local.EnvOwnExecPath, own})
		}
	}
	// This variable outranks the host file's core.sshCommand.
	if own := getenv("GIT_SSH_COMMAND"); own != "" && own != local.SSHCommand {
		wiring = append(wiring, Variable{local.EnvOwnSSH, own}, Variable{"GIT_SSH_COMMAND", local.SSHCommand})
	}
	// This list outranks the host file's protocol setting.
	if allowed := getenv("GIT_ALLOW_PROTOCOL"); allowed != "" && !slices.Contains(strings.Split(allowed, ":"), "gitgrant") {
		wiring = append(wiring, Variable{"GIT_ALLOW_PROTOCOL", allowed + ":gitgrant"})
	}
	return wiring, nil
}

// IncludedFile returns the host file that Wiring includes.
func IncludedFile(home local.Home) string {
	if usesExecPath {
		return home.ExecHostFile()
	}
	return home.HostFile()
}

// WiringHere is Wiring for this process's environment. It refuses where git would silently go around the gateway, or could not find the helper.
func WiringHere(home local.Home) ([]Variable, error) {
	if err := CheckHostFile(home); err != nil {
		return nil, err
	}
	variables, err := Wiring(home, os.Getenv)
	if _, missing := exec.LookPath(HelperName); err != nil || missing == nil {
		return variables, err
	}
	helper, err := local.FindProgram(HelperName)
	return append(variables, Variable{Name: "PATH", Value: os.Getenv("PATH") + string(os.PathListSeparator) + filepath.Dir(helper)}), err
}

// CheckHostFile reports a host file that is missing, which git would pass over in silence.
// In the account's own home it writes one.
func CheckHostFile(home local.Home) error {
	if _, err := os.Stat(IncludedFile(home)); err == nil {
		return nil
	}
	if home.Shared() {
		return local.Problemf("ask an admin to restart the gitgrant service, which writes it",
			"the host file is missing")
	}
	e, err := Load(string(home))
	if err != nil {
		return err
	}
	if len(e.Hosts) == 0 {
		return local.Problemf("run `gitgrant status`, and the service writes it",
			"the host file is missing")
	}
	return WriteHostFile(home)
}

// Environ returns an environment with the variables set.
func Environ(base []string, variables []Variable) []string {
	for _, v := range variables {
		base = append(slices.DeleteFunc(slices.Clone(base), func(entry string) bool { return strings.HasPrefix(entry, v.Name+"=") }), v.Name+"="+v.Value)
	}
	return base
}
