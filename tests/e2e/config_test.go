package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/tests/stack"
)

func TestCaddyfile(t *testing.T) {
	w := newWorld(t, nil)
	example, err := os.ReadFile("../../Caddyfile.example")
	must(t, err)
	good := strings.Replace(string(example), "/etc/gitgrant/app.pem", w.Path("app.pem"), 1)
	caddy := func(text string, args ...string) (string, error) {
		must(t, os.WriteFile(w.Path("Caddyfile.draft"), []byte(text), 0o600))
		return w.Base.Run(w.Dir, "caddy", append(args, "--config", "Caddyfile.draft")...)
	}
	_, err = caddy(good, "validate")
	must(t, err)
	if _, err := os.Stat(w.Path("home", ".local", "share", "caddy", "gitgrant")); err == nil {
		t.Error("validating made a data folder")
	}

	// JSON is complete, and an untidy file means the same.
	adapted, err := caddy(good, "adapt")
	must(t, err)
	must(t, os.WriteFile(w.Path("caddy.json"), []byte(adapted), 0o600))
	_, err = w.Base.Run(w.Dir, "caddy", "validate", "--config", "caddy.json")
	must(t, err)
	untidy := "\ufeff" + strings.NewReplacer("\n", "\r\n\r\n", "public_url https://git.example.com", "public_url https://Git.Example.com:443/", "force delete", "Force DELETE").Replace(good)
	same, err := caddy(untidy, "adapt")
	must(t, err)
	equal(t, "the untidy file's JSON", same, adapted)

	for _, c := range []struct{ from, to, want string }{
		{"user ada read write-payments", "user ada read write-payment", "unknown role \"write-payment\": define it with `role write-payment`"},
		{"approve release-approvers\n\t\t\ttimeout", "approve releasers\n\t\t\ttimeout", "unknown role \"releasers\""},
		{"rule hold-main {\n\t\t\tbranches main", "rule hold-main {\n\t\t\tbranches agent/{user}/x", "earlier rule own-branches matches all that it does: move it above"},
		{"public_url https://git.example.com", "public_url http://git.example.com", "plain http off loopback: use https"},
		{"upstream https://github.com", "upstream http://github.com", "plain http off loopback: use https"},
		{"timeout 5m", "timeout soon", "is not a duration: write it like"},
		{"timeout 5m", "timeuot 5m", "unknown option \"timeuot\": use one of"},
		{"timeout 5m", "allow", "a rule has one effect"},
		{"changes create update", "changes create rewrite", "unknown change \"rewrite\""},
		{"max_push_size 2GiB", "max_push_size 1,5GB", "is not a size"},
		{"fetch acme/*", "fetch https://github.com/acme/x", "is not a repository pattern"},
		{"team=payments", "team", "write it as NAME=VALUE"},
		{"branches main", "branches main, dev", "ends in a comma"},
		{"role release-approvers", "role read", "the name is used twice"},
		{"role release-approvers", "role release-approvers grace", "does not belong here"},
		{"approve release-approvers\n\t\t\ttimeout 5m", "approve release-approvers\n\t\t\tapprovals 2", "nobody could ever approve it"},
	} {
		before, _, found := strings.Cut(good, c.from)
		equal(t, "the example has "+c.from, found, true)
		if _, err = caddy(strings.Replace(good, c.from, c.to, 1), "validate"); err == nil {
			t.Fatalf("%q is accepted", c.to)
		}
		message := strings.ReplaceAll(err.Error(), `\"`, `"`)
		contains(t, message, c.want)
		contains(t, message, fmt.Sprintf("Caddyfile.draft:%d", strings.Count(before, "\n")+1))
	}
	_, err = caddy(string(example), "validate")
	contains(t, fmt.Sprint(err), "private_key: {file./etc/gitgrant/app.pem} is missing")
}

func TestClientsArePortable(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"linux", "darwin", "windows"} {
		run := func(args ...string) string {
			cmd := exec.Command("go", append(args, "./helper", "./clients/...")...)
			cmd.Dir, cmd.Env = "../..", append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system)
			out, err := stack.Output(cmd)
			must(t, err)
			return out
		}
		run("build", "-trimpath")
		if strings.Contains(run("list", "-deps"), "caddyserver") {
			t.Errorf("the clients import Caddy on %s", system)
		}
	}
}
