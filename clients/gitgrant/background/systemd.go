package background

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
)

// carried are the variables that a unit takes over from the shell that starts it.
var carried = []string{"PATH", "XDG_CONFIG_HOME", "GITGRANT_HOME", "SSH_AUTH_SOCK", "GNUPGHOME", "GIT_CONFIG_GLOBAL", "HTTPS_PROXY", "NO_PROXY", "https_proxy", "no_proxy"}

func systemctl(args ...string) error {
	if out, err := exec.Command("systemctl", append([]string{"--user"}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", args[0], err, bytes.TrimSpace(out))
	}
	return nil
}

func hasSystemd() bool { return runtime.GOOS == "linux" && systemctl("show-environment") == nil }

func (j Job) unitFile() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "systemd", "user", j.Name+".service"), err
}

// quote keeps a value text, which systemd would otherwise expand.
func quote(value string) string { return strconv.Quote(strings.ReplaceAll(value, "%", "%%")) }

func (j Job) unit(self string) io.Reader {
	command := quote(self)
	for _, arg := range j.Args {
		command += " " + quote(strings.ReplaceAll(arg, "$", "$$"))
	}
	log := strings.NewReplacer("%", "%%", "\n", " ").Replace(j.Log())
	options := []*unit.UnitOption{
		unit.NewUnitOption("Unit", "Description", j.Name),
		unit.NewUnitOption("Install", "WantedBy", "default.target"),
		unit.NewUnitOption("Service", "Restart", "on-failure"),
		unit.NewUnitOption("Service", "ExecStart", command),
		unit.NewUnitOption("Service", "StandardOutput", "append:"+log),
	}
	for _, name := range carried {
		if value := os.Getenv(name); value != "" {
			options = append(options, unit.NewUnitOption("Service", "Environment", quote(name+"="+value)))
		}
	}
	return unit.Serialize(options)
}

func (j Job) startUnit(self string) error {
	path, err := j.unitFile()
	if err != nil {
		return err
	}
	text, err := io.ReadAll(j.unit(self))
	if err != nil {
		return fmt.Errorf("make the unit: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(path, text, 0o600); err != nil {
		return err
	}
	return systemctl("enable", "--now", path)
}

func (j Job) removeUnit() error {
	path, _ := j.unitFile() // without a home there is no unit
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if hasSystemd() {
		if err := systemctl("disable", "--now", j.Name); err != nil {
			return err
		}
	}
	return os.RemoveAll(path)
}
