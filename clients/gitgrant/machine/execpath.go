package machine

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// Git looks for git-remote-https in its exec path before all else. So agents get an exec path of ours, in which that
// program is the helper: every https URL then reaches it, however it is spelled, and none has to be rewritten.
// All other entries pass on to the real exec path of whichever git is running, so one folder serves any git.

// usesExecPath is false on Windows, where neither links nor shell scripts can stand in for git's programs.
const usesExecPath = runtime.GOOS != "windows"

//go:embed forward.sh
var forwardScript []byte

var (
	// gitPrograms are those that git 2.33 to 2.56 may keep in its exec path, other than its built-in commands.
	gitPrograms = strings.Fields(`add--interactive archimport bisect citool credential-gnome-keyring
		credential-libsecret credential-manager credential-netrc credential-osxkeychain cvsexportcommit cvsimport
		cvsserver daemon difftool--helper filter-branch gui gui--askpass gui--askyesno http-backend http-fetch
		http-push imap-send instaweb merge-octopus merge-one-file merge-resolve mergetool p4 quiltimport
		rebase--preserve-merges receive-pack remote-ftp remote-ftps request-pull send-email sh-i18n--envsubst shell
		submodule subtree svn upload-archive upload-pack web--browse`)
	// shellLibraries are read into git's scripts rather than run.
	shellLibraries = []string{"git-sh-setup", "git-sh-i18n", "git-sh-prompt", "git-mergetool--lib"}
	// Git puts its exec path first on PATH, so the helper is also the ssh that an agent or a tool names.
	helperNames = []string{"git-remote-https", "git-remote-http", "ssh", HelperName}
)

const libraryScript = `# Written by gitgrant. It reads the real file of the git that is running.
gitgrant_exec_path=$(GIT_EXEC_PATH=${GITGRANT_OWN_EXEC_PATH-} git --exec-path)
: "${MERGE_TOOLS_DIR=$gitgrant_exec_path/mergetools}"
. "$gitgrant_exec_path/%s"
`

// writeExecPath fills the home's exec path, unless it was filled for this very helper and version.
func writeExecPath(home local.Home) error {
	dir := home.ExecPath()
	helper, err := findHelper()
	if err != nil {
		return err
	}
	forwarder := filepath.Join(dir, local.ForwarderName)
	script := fmt.Appendf(slices.Clone(forwardScript), "# Version %s\n", version.Build)
	written, _ := os.ReadFile(forwarder) // there may be none yet
	if linked, _ := os.Readlink(filepath.Join(dir, HelperName)); linked == helper && bytes.Equal(written, script) {
		return nil
	}
	if err := local.MakeFolder(dir, true); err != nil {
		return err
	}
	if err := atomicfile.Write(forwarder, script, 0o755); err != nil {
		return err
	}
	for _, name := range shellLibraries {
		if err := atomicfile.Write(filepath.Join(dir, name), fmt.Appendf(nil, libraryScript, name), 0o644); err != nil {
			return err
		}
	}
	for _, name := range forwardedPrograms() {
		err := os.Symlink(local.ForwarderName, filepath.Join(dir, name))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, name := range helperNames { // the last marks the folder as whole
		draft := filepath.Join(dir, fmt.Sprint(".draft-", os.Getpid()))
		if err := os.Symlink(helper, draft); err != nil {
			return err
		}
		if err := os.Rename(draft, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// findHelper returns the helper's own path, and never that of a link in an exec path.
func findHelper() (string, error) {
	helper, err := local.FindProgram(HelperName)
	if err != nil {
		return "", err
	}
	if local.IsExecPath(filepath.Dir(helper)) {
		return os.Readlink(helper)
	}
	return filepath.Abs(helper)
}

// forwardedPrograms adds whatever else this machine's git has, such as a distribution's own credential helper.
func forwardedPrograms() (names []string) {
	for _, program := range gitPrograms {
		names = append(names, "git-"+program)
	}
	cmd := exec.Command("git", "--exec-path")
	cmd.Env = local.Unwired(os.Environ())
	out, _ := cmd.Output() // without git here, the known programs must do
	entries, _ := os.ReadDir(strings.TrimSpace(string(out)))
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, "git-") && !slices.Contains(helperNames, name) {
			names = append(names, name)
		}
	}
	return names
}
