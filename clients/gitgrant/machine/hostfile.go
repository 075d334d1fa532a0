package machine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// HelperName is the program that git starts for a remote.
const HelperName = "git-remote-gitgrant"

// WriteHostFile adds what the home's enrolments have been told to its governed owners, and writes the wiring for them.
func WriteHostFile(home local.Home) error {
	if err := local.CheckWriters(string(home), local.Self()); err != nil {
		return err
	}
	memory, err := route.LoadMemory(home)
	if errors.Is(err, fs.ErrNotExist) {
		memory, err = route.Memory{}, nil
	}
	if err != nil {
		return &local.Problem{Cause: err, Fix: "remove it, and the service writes it anew"}
	}
	for _, dir := range Folders(home) {
		if e, err := Load(dir); err == nil { // its own account hears why not
			folder, _ := filepath.Rel(string(home), dir) // it lies in the home
			memory.Learn(folder, e.Machine, e.table())
		}
	}
	table := memory.Table()
	for _, origin := range table.Origins() {
		if normal, err := baseurl.ParseOrigin(origin); err != nil || normal != origin {
			return fmt.Errorf("the gateway named a bad host, %q", origin)
		}
	}
	owners, err := json.MarshalIndent(memory, "", "  ")
	if err != nil {
		return err
	}
	lfs := []Variable{{"lfs.standalonetransferagent", "gitgrant"}}
	files := []publicFile{
		{home.OwnersFile(), owners},
		{home.Path(lfsFileName), configText(lfs)},
		{home.HostFile(), configText(rewritingSettings(table))},
	}
	if err := writeChanged(files...); err != nil || !usesExecPath {
		return err
	}
	if err := writeExecPath(home); err != nil {
		return fmt.Errorf("write %s: %w", home.ExecPath(), err)
	}
	return writeChanged(
		publicFile{home.Path(local.ExecName, lfsFileName), configText(append(lfs, unreachable("http")...))},
		publicFile{home.ExecHostFile(), configText(execPathSettings(table))})
}

// table returns what the gateway last said. A host whose owners it has yet to name is governed whole.
func (e Enrolment) table() route.Table {
	table := route.Table{}
	for _, origin := range e.Hosts {
		table[origin] = route.Owners{}
	}
	for origin, owners := range e.Governed {
		table[origin] = owners
	}
	return table
}

// publicFile is one that every account may read, and only the service's may write.
type publicFile struct {
	path string
	text []byte
}

func writeChanged(files ...publicFile) error {
	for _, f := range files {
		old, err := os.ReadFile(f.path)
		if err == nil && bytes.Equal(old, f.text) && local.CheckWriters(f.path, local.Self()) == nil {
			continue
		}
		if err := atomicfile.Write(f.path, f.text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// GitHubRepo names the current folder's origin for gh. It is empty off the governed forges.
func GitHubRepo(home local.Home) string {
	table, _ := route.Load(home) // without it there is no such forge
	out, _ := exec.Command("git", "config", "remote.origin.url").Output()
	remote := route.Parse(strings.TrimSpace(string(out)))
	name, err := reponame.Parse(remote.Path)
	if err != nil {
		return ""
	}
	for _, origin := range table.Origins() {
		if remote.IsOn(origin) {
			return baseurl.Host(origin) + "/" + string(name)
		}
	}
	return ""
}
