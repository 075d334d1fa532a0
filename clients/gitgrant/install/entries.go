package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/clients/gitgrant/install/settings"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// entry is one thing that gitgrant keeps in a settings file.
type entry struct {
	add, remove func(*settings.Document)
	env         settings.Path // of the wiring
}

func (o Options) settingsFile(path string, syntax settings.Syntax, entries ...entry) file {
	apply := func(step func(entry) func(*settings.Document)) func([]byte) ([]byte, error) {
		return func(text []byte) ([]byte, error) {
			d := settings.Parse(syntax, text)
			for _, e := range entries {
				step(e)(d)
			}
			return d.Bytes()
		}
	}
	f := file{path: path, mode: 0o600}
	f.wire, f.unwire = apply(func(e entry) func(*settings.Document) { return e.add }), apply(func(e entry) func(*settings.Document) { return e.remove })
	if o.Managed {
		f.mode = 0o644
	}
	if table := entries[0].env; table != nil {
		f.env = func(text []byte) (map[string]string, error) {
			d := settings.Parse(syntax, text)
			env := readEnv(d, table)
			_, err := d.Bytes()
			return env, err
		}
	}
	return f
}

// only adds an entry where it is wanted, and otherwise leaves the file as it is.
func (e entry) only(wanted bool) entry {
	if !wanted {
		e.add = func(*settings.Document) {}
	}
	return e
}

func readEnv(d *settings.Document, table settings.Path) map[string]string {
	env := map[string]string{}
	for name, raw := range settings.Get[map[string]json.RawMessage](d, table) {
		value := string(raw) // a count may stand as a number
		_ = json.Unmarshal(raw, &value)
		env[name] = value
	}
	return env
}

const countName = "GIT_CONFIG_COUNT"

// gitConfig returns the numbered entries of an environment, less those that include a host file.
func gitConfig(getenv func(string) string) (others [][2]string, count int) {
	count, _ = strconv.Atoi(strings.TrimSpace(getenv(countName))) // machine.Wiring reports a bad one
	for n := 0; n < count && getenv(fmt.Sprint("GIT_CONFIG_KEY_", n)) != ""; n++ {
		if value := getenv(fmt.Sprint("GIT_CONFIG_VALUE_", n)); filepath.Base(value) != local.HostFileName {
			others = append(others, [2]string{getenv(fmt.Sprint("GIT_CONFIG_KEY_", n)), value})
		}
	}
	return others, count
}

// writeGitConfig makes these the table's numbered entries, in place of the old ones.
func writeGitConfig(d *settings.Document, table settings.Path, entries [][2]string, oldCount int) {
	for n := range max(len(entries), oldCount) {
		for i, name := range []string{"GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"} {
			if path := table.With(fmt.Sprint(name, n)); n < len(entries) {
				settings.Set(d, path, entries[n][i])
			} else {
				d.Remove(path)
			}
		}
	}
	if len(entries) == 0 {
		d.Remove(table.With(countName))
	} else {
		settings.Set(d, table.With(countName), strconv.Itoa(len(entries)))
	}
}

var holdsCredential = regexp.MustCompile(`(?i)extraheader|credential|://[^/]*:[^/]*@`)

func (o Options) wiring(table settings.Path) entry {
	add := func(d *settings.Document) {
		env := readEnv(d, table)
		getenv := func(name string) string { return env[name] }
		want, err := machine.Wiring(o.Home, func(name string) string {
			if name == "GIT_SSH_COMMAND" && !o.Managed { // the shell's would outrank the host file
				return cmp.Or(env[name], os.Getenv(name))
			}
			return env[name]
		})
		if d.Fail(err); err != nil {
			return
		}
		others, count := gitConfig(getenv)
		if env[countName] == "" && !o.Managed {
			// The table's count would hide the shell's entries, so they move into it.
			if others, _ = gitConfig(os.Getenv); holdsCredential.MatchString(fmt.Sprint(others)) {
				d.Fail(errors.New("this shell's GIT_CONFIG_* variables hold a credential, which the settings would have to repeat; unset them, or use `gitgrant run`"))
			}
		}
		for _, v := range want {
			if !strings.HasPrefix(v.Name, "GIT_CONFIG_") {
				settings.Set(d, table.With(v.Name), v.Value)
			} else if env[v.Name] != v.Value {
				writeGitConfig(d, table, append(others, [2]string{"include.path", machine.IncludedFile(o.Home)}), count)
			}
		}
		settings.Set(d, table.With(local.EnvHarness), cmp.Or(env[local.EnvHarness], o.harness()))
	}
	remove := func(d *settings.Document) {
		env := readEnv(d, table)
		if others, count := gitConfig(func(name string) string { return env[name] }); len(others) < count && env[local.EnvHome] != "" {
			writeGitConfig(d, table, others, count)
			d.Remove(table.With(local.EnvHome))
		}
		restore := func(name, kept string) {
			if env[kept] == "" {
				d.Remove(table.With(name))
				return
			}
			settings.Set(d, table.With(name), env[kept])
			d.Remove(table.With(kept))
		}
		if env["GIT_EXEC_PATH"] == local.Home(env[local.EnvHome]).ExecPath() {
			restore("GIT_EXEC_PATH", local.EnvOwnExecPath)
		}
		if env["GIT_SSH_COMMAND"] == local.SSHCommand {
			restore("GIT_SSH_COMMAND", local.EnvOwnSSH)
		}
		if env[local.EnvHarness] == o.harness() {
			d.Remove(table.With(local.EnvHarness))
		}
	}
	return entry{add, remove, table}
}

// harness names the agent in audit records. Its settings cannot know its version.
func (o Options) harness() string { return o.Harness + "/unknown" }

func (o Options) mcpServer(servers string) entry {
	path := settings.Path{servers, "gitgrant"}
	return entry{
		add: func(d *settings.Document) {
			settings.Set(d, path.With("command"), o.Program)
			settings.Set(d, path.With("args"), []string{"--home", string(o.Home), "mcp"})
		},
		remove: func(d *settings.Document) { d.Remove(path) },
	}.only(!o.NoMCP)
}

// listItem keeps one item in a list, among the user's own.
func listItem[T any](path settings.Path, item T, ours func(json.RawMessage) bool) entry {
	var want bytes.Buffer
	encoder := json.NewEncoder(&want)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(item) // strings and numbers cannot fail
	return entry{
		add: func(d *settings.Document) {
			items := settings.Get[[]json.RawMessage](d, path)
			if at := slices.IndexFunc(items, ours); at >= 0 {
				items[at] = want.Bytes()
			} else {
				items = append(items, want.Bytes())
			}
			settings.Set(d, path, items)
		},
		remove: func(d *settings.Document) {
			items := settings.Get[[]json.RawMessage](d, path)
			switch rest := slices.DeleteFunc(slices.Clone(items), ours); {
			case len(rest) == len(items):
			case len(rest) == 0:
				d.Remove(path)
			default:
				settings.Set(d, path, rest)
			}
		},
	}
}

// hookTimeout is the harness's limit. The hook denies before it, since the harness would allow.
const hookTimeout = 300 * time.Second

// hook's command also blocks where gitgrant is missing or is killed. unit is that of the harness's timeouts.
func (o Options) hook(event, matcher string, unit time.Duration) entry {
	type handler struct {
		Type    string `json:"type"`
		Command string `json:"command"`
		Timeout int64  `json:"timeout"`
	}
	type group struct {
		Matcher string    `json:"matcher"`
		Hooks   []handler `json:"hooks"`
	}
	mark := " hook " + o.Harness + " --timeout "
	command := fmt.Sprint(o.commandLine(), mark, hookTimeout-10*time.Second, " || exit 2")
	if runtime.GOOS == "windows" && o.Harness != "claude-code" { // which alone runs hooks in bash there
		command = fmt.Sprint("& ", o.commandLine(), mark, hookTimeout-10*time.Second, "; if (-not $?) { exit 2 }")
	}
	ours := func(item json.RawMessage) bool { return bytes.Contains(item, []byte(mark)) }
	return listItem(settings.Path{"hooks", event}, group{matcher, []handler{{"command", command, int64(hookTimeout / unit)}}}, ours).only(o.Hook)
}

func (o Options) commandLine() string {
	return safetext.ShellWord(o.Program) + " --home " + safetext.ShellWord(string(o.Home))
}
