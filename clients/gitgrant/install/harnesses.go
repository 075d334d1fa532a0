package install

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/clients/gitgrant/install/settings"
	"github.com/gitgrant/gitgrant/internal/contract/local"
)

// EnvRoot names a folder to put before each machine-wide path, as when an image is built.
const EnvRoot = "GITGRANT_ROOT"

func systemPath(linux, darwin, windows string) string {
	return filepath.Join(os.Getenv(EnvRoot), cmp.Or(map[string]string{"darwin": darwin, "windows": windows}[runtime.GOOS], linux))
}

// files returns a harness's files, the one with the wiring first.
func (o Options) files() (_ []file, notes []string, _ error) {
	home, err := os.UserHomeDir()
	if err != nil && !o.Managed {
		return nil, nil, err
	}
	describe := map[string]func(string) ([]file, []string){"claude-code": o.claudeCode, "codex": o.codex, "gemini": o.gemini}[o.Harness]
	if describe == nil {
		return nil, nil, fmt.Errorf("cannot install %q; name one of %s, or start it with `gitgrant run`", o.Harness, strings.Join(Harnesses, ", "))
	}
	files, notes := describe(home)
	return files, notes, nil
}

const noSocket = "`gitgrant enroll --replace --no-socket URL`"

func (o Options) claudeCode(home string) (files []file, notes []string) {
	dir := os.Getenv("CLAUDE_CONFIG_DIR")
	path := filepath.Join(cmp.Or(dir, filepath.Join(home, ".claude")), "settings.json")
	if o.Managed {
		// A drop-in would replace a count in the main file rather than add to it.
		path = filepath.Join(systemPath("/etc/claude-code", "/Library/Application Support/ClaudeCode", `C:\Program Files\ClaudeCode`), "managed-settings.json")
	}
	socket := o.Home.Socket()
	narrow := runtime.GOOS == "darwin" && !o.Home.SocketFree()
	allow := listItem(settings.Path{"sandbox", "network", "allowUnixSockets"}, socket, func(item json.RawMessage) bool { return string(item) == strconv.Quote(socket) })
	files = []file{o.settingsFile(path, settings.JSON, o.wiring(settings.Path{"env"}), allow.only(narrow), o.hook("PreToolUse", "Bash", time.Second))}
	if narrow {
		notes = append(notes, "Claude Code's sandbox may now use one more socket: "+socket)
	} else if !o.Home.SocketFree() {
		notes = append(notes, "The sandbox is not loosened. If you turn it on, it may block the service's socket, and here it can only allow all sockets or none; use "+noSocket+" then.")
	}
	if o.Managed {
		return files, append(notes, "The MCP server is not registered, since a managed list would turn off people's own; each runs `gitgrant install claude-code` for it.")
	}
	return append(files, o.settingsFile(filepath.Join(cmp.Or(dir, home), ".claude.json"), settings.JSON, o.mcpServer("mcpServers"))), notes
}

func (o Options) codex(home string) (files []file, notes []string) {
	dir := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex"))
	if o.Managed {
		dir = systemPath("/etc/codex", "/etc/codex", filepath.Join(os.Getenv("ProgramData"), "OpenAI", "Codex"))
	}
	if !o.Home.SocketFree() {
		notes = append(notes, "The sandbox is not loosened. With its network off, Codex asks you before git runs outside it; behind its proxy, use "+noSocket+".")
	}
	if o.Hook && !o.Managed {
		notes = append(notes, "Codex skips the hook until you trust it: type /hooks there.")
	}
	return []file{
		o.settingsFile(filepath.Join(dir, "config.toml"), settings.TOML,
			o.wiring(settings.Path{"shell_environment_policy", "set"}), entry{add: checkCodexFilter, remove: func(*settings.Document) {}}, o.mcpServer("mcp_servers")),
		o.settingsFile(filepath.Join(dir, "hooks.json"), settings.JSON, o.hook("PreToolUse", "Bash", time.Second)),
	}, notes
}

// checkCodexFilter refuses where Codex would drop the wiring again, and git would go around the gateway in silence.
func checkCodexFilter(d *settings.Document) {
	policy := settings.Path{"shell_environment_policy"}
	kept := settings.Get[[]string](d, policy.With("include_only"))
	for pattern, action := range settings.Get[map[string]string](d, policy.With("filters")) {
		if action == "include" {
			kept = append(kept, pattern)
		}
	}
	for _, name := range []string{countName, "GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0", "GIT_EXEC_PATH", local.EnvHome} {
		if len(kept) > 0 && !slices.ContainsFunc(kept, func(pattern string) bool { ok, _ := path.Match(strings.ToUpper(pattern), name); return ok }) {
			d.Fail(errors.New(`shell_environment_policy keeps only some variables; ` +
				`add "GIT_*" and "GITGRANT_*" to its list, and run this again`))
		}
	}
}

// gemini has no table of variables, so it gets a launcher.
func (o Options) gemini(home string) ([]file, []string) {
	path, bin := filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home), ".gemini", "settings.json"), filepath.Join(home, ".local", "bin")
	if o.Managed {
		path = filepath.Join(systemPath("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`), "settings.json")
		bin = systemPath("/usr/local/bin", "/usr/local/bin", filepath.Dir(o.Program))
	}
	launcher := o.launcher(bin, "gemini")
	return []file{launcher, o.settingsFile(path, settings.JSONWithComments, o.mcpServer("mcpServers"), o.hook("BeforeTool", "run_shell_command", time.Millisecond))},
		[]string{"Start Gemini CLI as " + launcher.path + ", or alias gemini to that. Started by its own name, its git does not use the gateway."}
}

func (o Options) launcher(dir, program string) file {
	const mark = "Written by gitgrant install."
	run := " run --harness " + o.harness() + " -- " + program
	name, script := "gitgrant-"+program, "#!/bin/sh\n# "+mark+"\nexec "+o.commandLine()+run+` "$@"`+"\n"
	if runtime.GOOS == "windows" {
		name, script = name+".cmd", `@rem `+mark+"\r\n"+strings.ReplaceAll(`@"`+o.Program+`" --home "`+string(o.Home)+`"`, "%", "%%")+run+" %*\r\n"
	}
	foreign := func(text []byte) bool { return len(text) > 0 && !bytes.Contains(text, []byte(mark)) }
	return file{
		path: filepath.Join(dir, name), mode: 0o755,
		wire: func(text []byte) ([]byte, error) {
			if foreign(text) {
				return nil, errors.New("it is another program; move it away")
			}
			return []byte(script), nil
		},
		unwire: func(text []byte) ([]byte, error) {
			if foreign(text) {
				return text, nil
			}
			return nil, nil
		},
	}
}
