package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// files returns all that stands under a folder.
func files(t *testing.T, dir string) string {
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fmt.Fprintf(&all, "%s %s\n%s\n", path, mode(t, path), read(t, path))
		}
		return err
	}))
	return all.String()
}

const (
	claudeSettings = `{
    "model": "opus",
    "env": {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.signingkey", "GIT_CONFIG_VALUE_0": "kept"},
    "hooks": {"PreToolUse": [{"matcher": "Edit", "hooks": [{"type": "command", "command": "lint <x>"}]}]}
}
`
	codexSettings = `# Mine.
model = "opus" # stays

[shell_environment_policy]
set = { GIT_CONFIG_COUNT = "1", GIT_CONFIG_KEY_0 = "user.signingkey", GIT_CONFIG_VALUE_0 = "kept" }

[mcp_servers.other]
command = "other"
`
	geminiSettings = "{\n  // Mine.\n  \"model\": {\"name\": \"opus\"}\n}\n"
)

func TestInstallKeepsEverythingElse(t *testing.T) {
	w := newWorld(t, nil)
	for _, c := range []struct{ harness, path, managed, text string }{
		{"claude-code", ".claude/settings.json", "etc/claude-code/managed-settings.json", claudeSettings},
		{"codex", ".codex/config.toml", "etc/codex/config.toml", codexSettings},
		{"gemini", ".gemini/settings.json", "etc/gemini-cli/settings.json", geminiSettings},
	} {
		const noFile = "none"
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n"), "", noFile} {
			home := filepath.Join(t.TempDir(), "it's home")
			env, path := w.Base.With("HOME="+home, "GITGRANT_HOME="+w.Path("agent")), filepath.Join(home, c.path)
			if must(t, os.Mkdir(home, 0o700)); text != noFile {
				write(t, path, text)
			}
			before := files(t, home)
			w.run(env, "gitgrant", "install", "--hook", c.harness)
			installed := files(t, home)
			contains(t, installed, " hook "+c.harness)
			contains(t, w.run(env, "gitgrant", "install", "--hook", c.harness), "Nothing had to change")
			equal(t, "after a second run", files(t, home), installed)

			agent := w.at(harnessEnv(w, c.harness, home, read(t, path)), w.Dir)
			if agent.git("ls-remote", w.RepoURL(payAPI)); strings.Contains(text, "kept") {
				equal(t, "the earlier entry", agent.git("config", "user.signingkey"), "kept")
			}
			grants := w.records(api.EventGrant)
			equal(t, "harness", grants[len(grants)-1].Harness, c.harness+"/unknown")
			w.run(env, "gitgrant", "uninstall", c.harness)
			equal(t, "after uninstall", files(t, home), before)
		}

		// What the person has changed since stays.
		env, path := w.Base.With("GITGRANT_HOME="+w.Path("agent")), w.Path("home", c.path)
		write(t, path, c.text)
		w.run(env, "gitgrant", "install", "--hook", c.harness)
		write(t, path, strings.Replace(read(t, path), "opus", "changed", 1))
		w.run(env, "gitgrant", "uninstall", c.harness)
		contains(t, read(t, path), "changed")
		lacks(t, strings.ToLower(read(t, path)), "gitgrant")

		write(t, path, c.text+"}{")
		before := files(t, w.Path("home"))
		w.fails(env, path+" is left untouched", "gitgrant", "install", c.harness)
		equal(t, "after a refusal", files(t, w.Path("home")), before)

		shared := w.Base.With("GITGRANT_HOME="+w.Path("shared"), "GITGRANT_ROOT="+w.Path("root"))
		w.fails(env.With("GITGRANT_ROOT="+w.Path("root")), "--managed needs the machine's service", "gitgrant", "install", "--managed", c.harness)
		write(t, w.Path("shared", "git-core", "hosts.gitconfig"), "")
		must(t, os.MkdirAll(w.Path("shared", "accounts"), 0o700))
		w.run(shared, "gitgrant", "install", "--managed", c.harness)
		contains(t, read(t, w.Path("root", c.managed)), w.Path("shared"))
		for path := w.Path("root", c.managed); path != w.Dir; path = filepath.Dir(path) {
			equal(t, "others' right to read "+path, mode(t, path)&0o006, 0o004)
		}
		w.run(shared, "gitgrant", "uninstall", "--managed", c.harness)
		equal(t, "managed files left", files(t, w.Path("root")), "")
	}
	lacks(t, w.run(w.Base, "git", "ls-remote", "--get-url", w.RepoURL(payAPI)), "gitgrant")
}

// harnessEnv returns the environment that a harness would give its commands.
func harnessEnv(w *world, harness, home, settings string) stack.Env {
	var table struct {
		Env    map[string]string
		Policy struct{ Set map[string]string } `toml:"shell_environment_policy"`
	}
	env, settings := w.Base, strings.TrimPrefix(settings, "\ufeff")
	switch harness {
	case "claude-code":
		must(w.t, json.Unmarshal([]byte(settings), &table))
	case "codex":
		must(w.t, toml.Unmarshal([]byte(settings), &table))
		table.Env = table.Policy.Set
	case "gemini":
		bin := w.t.TempDir()
		must(w.t, os.WriteFile(filepath.Join(bin, "gemini"), []byte("#!/bin/sh\nexec env\n"), 0o755))
		return strings.Split(w.run(env.With("PATH="+bin+":"+env.Get("PATH")), filepath.Join(home, ".local", "bin", "gitgrant-gemini")), "\n")
	}
	for name, value := range table.Env {
		env = env.With(name + "=" + value)
	}
	return env
}
