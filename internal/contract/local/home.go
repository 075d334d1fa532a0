package local

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Home is the folder of a service: its socket, its host file and the enrolments that it holds.
type Home string

// FindHome returns $GITGRANT_HOME, or else the account's own folder if it is enrolled there, or else that of the machine's service.
func FindHome() (Home, error) {
	if home := os.Getenv(EnvHome); home != "" {
		path, err := filepath.Abs(home)
		return Home(path), err
	}
	own, err := OwnHome()
	if enrolled := own != "" && own.has(EnrolmentName); !enrolled && SystemHome().Shared() {
		return SystemHome(), nil
	}
	return own, err
}

// OwnHome returns the folder of the account's own service.
func OwnHome() (Home, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s", err, EnvHome)
	}
	return Home(filepath.Join(config, "gitgrant")), nil
}

// SystemHome returns the folder of the service that all accounts share.
func SystemHome() Home {
	switch runtime.GOOS {
	case "windows":
		return Home(filepath.Join(os.Getenv("ProgramData"), "gitgrant"))
	case "darwin":
		return "/Library/Application Support/gitgrant"
	}
	return "/var/lib/gitgrant"
}

// Names in a home.
const (
	EnrolmentName = "enrolment.json"
	HostFileName  = "hosts.gitconfig"
	// ExecName is the folder that git takes for its own programs. It has a host file of its own.
	ExecName = "git-core"
	// ForwarderName is the script there that stands for git's own programs.
	ForwarderName = "gitgrant-forward"
	// AccountsName is the private folder of a shared service, with a folder for each account's enrolment.
	AccountsName = "accounts"
	// NoSocketName is present where each program runs the service's code by itself.
	NoSocketName = "no-socket"
)

// Path returns a path in the home.
func (h Home) Path(parts ...string) string {
	return filepath.Join(append([]string{string(h)}, parts...)...)
}

func (h Home) has(name string) bool {
	_, err := os.Lstat(h.Path(name))
	return err == nil
}

// HostFile returns the path of the git config that routes by itself, by rewriting URLs.
func (h Home) HostFile() string { return h.Path(HostFileName) }

// ExecPath returns the value of GIT_EXEC_PATH for agents.
func (h Home) ExecPath() string { return h.Path(ExecName) }

// ExecHostFile returns the path of the git config that goes with ExecPath.
func (h Home) ExecHostFile() string { return h.Path(ExecName, HostFileName) }

// OwnersFile returns the path of the governed owners.
func (h Home) OwnersFile() string { return h.Path("owners.json") }

// Shared reports whether the service runs under an account of its own, for all others.
func (h Home) Shared() bool { return h.has(AccountsName) }

// SocketFree reports whether the home works without a daemon.
func (h Home) SocketFree() bool { return h.has(NoSocketName) }

// StartHint says how to start the home's service.
func (h Home) StartHint() string {
	switch {
	case !h.Shared():
		return "start it with `gitgrant service start`"
	case runtime.GOOS == "windows":
		return "an admin starts it with `sc start gitgrant`"
	case runtime.GOOS == "darwin":
		return "an admin starts it with `sudo launchctl kickstart system/gitgrant`"
	}
	return "an admin starts it with `sudo systemctl start gitgrant`"
}
