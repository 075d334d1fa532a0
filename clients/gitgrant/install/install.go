// Package install wires a harness to the gateway through the harness's own settings, and takes that back.
package install

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
)

// Options say what to install.
type Options struct {
	Harness string
	// Managed writes the machine-wide files, for every account.
	Managed     bool
	Hook, NoMCP bool
	Home        local.Home
	Program     string // gitgrant's path
}

// Harnesses lists what can be installed.
var Harnesses = []string{"claude-code", "codex", "gemini"}

// file is one file of a harness, and how it is wired and unwired. Neither changes a file that is already so.
type file struct {
	path         string
	mode         fs.FileMode
	wire, unwire func(text []byte) ([]byte, error)
	// env, where set, is the file's table of variables.
	env func(text []byte) (map[string]string, error)
}

// receipt stands beside a file, so that uninstall can put back its very bytes.
type receipt struct {
	Before []byte `json:"before"` // null where there was no file
	Wrote  string `json:"wrote"`
}

func (f file) receiptPath() string {
	return filepath.Join(filepath.Dir(f.path), "."+filepath.Base(f.path)+".gitgrant-undo")
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func (f file) read() (text []byte, err error) {
	if text, err = os.ReadFile(f.path); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return text, err
}

// without returns the file as it would be without gitgrant: as it was, or else with only our entries taken out.
func (f file) without(text []byte) ([]byte, error) {
	var r receipt
	if data, err := os.ReadFile(f.receiptPath()); err == nil && json.Unmarshal(data, &r) == nil && r.Wrote == digest(text) {
		return r.Before, nil
	}
	if len(text) == 0 {
		return text, nil // an empty file is not a missing one
	}
	return f.unwire(text)
}

// write keeps the file's mode, and a link to it.
func (f file) write(text []byte) error {
	if text == nil {
		return os.RemoveAll(f.path)
	}
	path, mode := f.path, f.mode
	if info, err := os.Stat(path); err == nil {
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = info.Mode().Perm()
	}
	return atomicfile.Write(path, text, mode)
}

type change struct {
	file
	next, original []byte
}

// plan reads every file before any is written, so that one which cannot be parsed stops the whole.
func (o Options) plan(wire bool) (changes []change, notes []string, _ error) {
	files, notes, err := o.files()
	if err != nil {
		return nil, nil, err
	}
	for _, f := range files {
		c := change{file: f}
		text, err := f.read()
		if err == nil {
			c.original, err = f.without(text)
		}
		if c.next = c.original; err == nil && wire {
			c.next, err = f.wire(text)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s is left untouched, and so is all else: %w", f.path, err)
		}
		if !bytes.Equal(c.next, text) {
			changes = append(changes, c)
		} else if !wire {
			os.Remove(f.receiptPath())
		}
	}
	return changes, notes, nil
}

// Install returns the files that it changed, and what the person should know.
func Install(o Options) (paths, notes []string, _ error) {
	changes, notes, err := o.plan(true)
	for _, c := range changes {
		if err == nil {
			err = local.MakeFolder(filepath.Dir(c.path), o.Managed)
		}
		if err == nil {
			err = atomicfile.WriteJSON(c.receiptPath(), receipt{c.original, digest(c.next)}, 0o600)
		}
		if err == nil {
			paths, err = append(paths, c.path), c.write(c.next)
		}
	}
	return paths, notes, err
}

// Uninstall returns the files that it changed.
func Uninstall(o Options) (paths []string, _ error) {
	changes, _, err := o.plan(false)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if err := c.write(c.next); err != nil {
			return paths, fmt.Errorf("restore %s: %w", c.path, err)
		}
		paths = append(paths, c.path)
		if err := os.RemoveAll(c.receiptPath()); err != nil {
			return paths, err
		}
	}
	return paths, nil
}

// ErrRewritesURLs is the drift of settings that still work, but lack the exec path.
var ErrRewritesURLs = errors.New("it routes by rewriting URLs, which gh does not recognise")

// Check reports whether a harness is installed, and how its wiring has drifted.
func Check(o Options) (installed bool, drift error) {
	files, _, err := o.files()
	if err != nil {
		return false, nil //nolint:nilerr // without a home nothing is installed
	}
	f := files[0] // it holds the wiring
	text, err := f.read()
	_, noReceipt := os.Stat(f.receiptPath())
	if noReceipt != nil && !bytes.Contains(text, []byte(local.HostFileName)) {
		return false, nil
	}
	if err == nil && f.env != nil {
		var env map[string]string
		var want []machine.Variable
		if env, err = f.env(text); err == nil {
			want, err = machine.Wiring(o.Home, func(name string) string { return env[name] })
		}
		if slices.ContainsFunc(want, func(v machine.Variable) bool { return env[v.Name] != v.Value }) {
			err = errors.New("its variables no longer include this service's host file")
			if includesFile(env, o.Home.HostFile()) && env[local.EnvHome] == string(o.Home) {
				err = ErrRewritesURLs
			}
		}
	} else if want, _ := f.wire(nil); err == nil && !bytes.Equal(text, want) {
		err = errors.New("the launcher is missing, or is for another gitgrant")
	}
	if err != nil {
		return true, fmt.Errorf("%s: %w", f.path, err)
	}
	return true, nil
}

func includesFile(env map[string]string, path string) bool {
	_, count := gitConfig(func(name string) string { return env[name] })
	for n := range count {
		if env[fmt.Sprint("GIT_CONFIG_KEY_", n)] == "include.path" && env[fmt.Sprint("GIT_CONFIG_VALUE_", n)] == path {
			return true
		}
	}
	return false
}
