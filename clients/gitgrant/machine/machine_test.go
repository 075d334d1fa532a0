package machine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestGitRewritesOnlyGovernedOwners(t *testing.T) {
	home := local.Home(t.TempDir())
	tools := t.TempDir()
	if err := os.WriteFile(filepath.Join(tools, HelperName), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	write := func(table route.Table) error {
		if err := (Enrolment{Seed: make([]byte, 32), Governed: table}).Save(string(home)); err != nil {
			return err
		}
		return WriteHostFile(home)
	}
	rewrites := func(hostFile, url, want string) {
		t.Helper()
		cmd := exec.Command("git", "-c", "include.path="+hostFile, "ls-remote", "--get-url", url) // opens no connection
		cmd.Dir, cmd.Env = string(home), []string{"GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.Output(); err != nil || strings.TrimSpace(string(out)) != want {
			t.Errorf("%s became %s, %v; want %s", url, out, err, want)
		}
	}
	owners := route.Owners{Names: []string{"a", "\"]\n[broken"}, Complete: true}
	if err := write(route.Table{"https://forge.example": owners, "https://corp.ghe.com": owners}); err != nil {
		t.Fatal(err)
	}
	for hostFile, helper := range map[string]string{home.HostFile(): "gitgrant::", home.ExecHostFile(): ""} {
		for _, prefix := range []string{
			"https://forge.example/", "https://forge.example:443/",
			"git@forge.example:", "ssh://git@forge.example/", "ssh://git@forge.example:22/",
		} {
			rewrites(hostFile, prefix+"a/b", helper+"https://forge.example/a/b")
		}
		rewrites(hostFile, "corp@corp.ghe.com:a/b", helper+"https://corp.ghe.com/a/b")
		for _, other := range []string{"https://forge.example.org/a/b", "git@forge.example:ab/c"} {
			rewrites(hostFile, other, other)
		}
	}
	if write(route.Table{"https://x\"]\n[core]\npager = y": {}}) == nil {
		t.Error("a gateway can write config")
	}
}

// An enrolment or host file that names a host but no owners must not let any owner there go.
func TestHostWithoutOwnersIsGovernedWhole(t *testing.T) {
	home := local.Home(t.TempDir())
	text := "[url \"gitgrant::https://forge.example/\"]\n\tinsteadOf = git@forge.example:\n"
	if err := os.WriteFile(home.HostFile(), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	fromFile, err := route.Load(home)
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range []route.Table{fromFile, Enrolment{Hosts: []string{"https://forge.example"}}.table()} {
		if url, _ := table.Governed(route.Parse("git@forge.example:a/b")); url != "https://forge.example/a/b" {
			t.Errorf("%v sends git to %q", table, url)
		}
	}
}

func TestWiringRefusesABrokenCount(t *testing.T) {
	for count, want := range map[string]string{"x": "git cannot read", "-1": "git cannot read", "1": "GIT_CONFIG_KEY_0 is not set"} {
		_, err := Wiring("home", func(name string) string { return map[string]string{"GIT_CONFIG_COUNT": count}[name] })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", count, err)
		}
	}
}

func TestScriptKeepsValuesAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching("[a '\"$`\\\\\n;!()]{0,8}").Draw(t, "value")
		script, _ := Script("sh", []Variable{{"V", value}})
		if out, err := exec.Command("sh", "-c", script+`printf %s "$V"`).Output(); err != nil || string(out) != value {
			t.Fatalf("got %q, %v", out, err)
		}
	})
}
