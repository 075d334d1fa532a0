package machine

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/internal/local"
	_ "github.com/gitgrant/gitgrant/internal/seeded"
)

func TestGitRewritesExactlyTheServedHosts(t *testing.T) {
	home := t.TempDir()
	write := func(hosts ...string) error {
		enrolment := Enrolment{Seed: make([]byte, 32), Hosts: hosts}
		if err := enrolment.Save(home); err != nil {
			return err
		}
		return WriteHostFile(local.Home(home))
	}
	rewrite := func(url string) string {
		cmd := exec.Command("git", "-c", "include.path="+local.Home(home).HostFile(), "ls-remote", "--get-url", url) // opens no connection
		cmd.Dir, cmd.Env = home, []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(out))
	}
	if err := write("https://forge.example", "https://corp.ghe.com"); err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{"https://forge.example/", "https://forge.example:443/", "git@forge.example:", "ssh://git@forge.example/", "ssh://git@forge.example:22/"} {
		if got := rewrite(url + "a/b"); got != "gitgrant::https://forge.example/a/b" {
			t.Errorf("%s became %s", url, got)
		}
	}
	if got := rewrite("corp@corp.ghe.com:a/b"); got != "gitgrant::https://corp.ghe.com/a/b" {
		t.Errorf("GHE.com's login became %s", got)
	}
	if other := "https://forge.example.org/a/b"; rewrite(other) != other {
		t.Error("another host is rewritten")
	}
	if write("https://x\"]\n[core]\npager = y") == nil {
		t.Error("a gateway can write config")
	}
	if text, err := hostConfig(nil); text != "" || err != nil {
		t.Errorf("with no host: %q, %v", text, err)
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

func FuzzRemote(f *testing.F) {
	f.Add("ssh://git@GitHub.com:22/acme/app.git")
	f.Add("git@github.com:acme/app")
	f.Fuzz(func(t *testing.T, remote string) {
		origin, _, ok := Match([]string{"https://github.com"}, remote)
		if ok && (origin != "https://github.com" || !strings.Contains(strings.ToLower(remote), "github.com") && !strings.Contains(remote, "%")) {
			t.Fatalf("%q is taken for %s", remote, origin)
		}
	})
}
