package local

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Unwired returns an environment in which git behaves as it does for the person.
// Other config entries keep their numbers.
func Unwired(environ []string) []string {
	own := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		own[name] = value
	}
	var unwired []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_") && filepath.Base(value) == HostFileName:
			entry = name + "=" + filepath.Join(filepath.Dir(value), "no-such-file")
		case name == "GIT_EXEC_PATH" && IsExecPath(value):
			entry = name + "=" + own[EnvOwnExecPath]
		case name == "GIT_SSH_COMMAND" && value == SSHCommand:
			if own[EnvOwnSSH] == "" {
				continue
			}
			entry = name + "=" + own[EnvOwnSSH]
		case name == "PATH":
			entry = name + "=" + WithoutExecPath(value)
		}
		unwired = append(unwired, entry)
	}
	return unwired
}

// WithoutExecPath takes out of a PATH the exec path that git has put first.
func WithoutExecPath(path string) string {
	return strings.Join(slices.DeleteFunc(filepath.SplitList(path), IsExecPath), string(os.PathListSeparator))
}

// IsExecPath reports whether a folder is the ExecPath of some home.
func IsExecPath(dir string) bool {
	return filepath.Base(dir) == ExecName && Home(dir).has(ForwarderName)
}
