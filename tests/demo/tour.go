package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// guide plays the tour. After the first surprise it does nothing more.
type guide struct {
	*stack.Stack
	ctx context.Context
	out io.Writer
	dir string
	err error
}

func tour(cmd *cobra.Command, _ []string) error {
	dir, err := os.MkdirTemp("", "gitgrant-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Fprintln(cmd.OutOrStdout(), "Starting Caddy with gitgrant, an agent's service and a stand-in GitHub, all on loopback.")
	s, err := start(stack.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer s.Close()
	g := &guide{Stack: s, ctx: cmd.Context(), out: cmd.OutOrStdout(), dir: dir}

	g.say("The agent has no GitHub credential. It runs plain git.")
	g.agent("git clone $DEMO_GIT/acme/pay-api.git", true)
	g.dir = s.Path("pay-api")

	g.say("A rule allows its own branches, even a force push.")
	g.quietly("git switch -c agent/x && echo 'retries = 3' >client.toml && git add . && git commit -m 'Retry failed payments'")
	g.agent("git push origin agent/x", true)
	g.quietly("git commit --amend -m 'Retry failed payments three times'")
	g.agent("git push --force origin agent/x", true)

	g.say("No role covers payroll, and no rule covers release branches.")
	g.agent("git clone $DEMO_GIT/acme/payroll.git", false)
	g.agent("git push origin HEAD:release", false)

	g.say("The gateway reads the commits, so it knows a force push to main when it sees one.")
	g.quietly("git switch -c rewrite main && git commit --amend -m 'Rewrite history'")
	g.agent("git push --force origin rewrite:main", false)

	g.say("It finds a secret before GitHub receives it.")
	g.quietly("git switch -c agent/leak agent/x && echo 'TOKEN=ghp_" + (rand.Text() + strings.ToLower(rand.Text()))[8:44] + "' >.env && git add . && git commit -m 'Add settings'")
	g.agent("git push origin agent/leak", false)

	g.say("A push to main waits for a person, who sees what it does.")
	g.heldPush()

	g.say("Each step is in the hash-chained audit log.")
	g.admin("gitgrantctl audit tail --repo acme/pay-api")
	g.admin("gitgrantctl audit verify")
	g.say("To try it yourself: bin/gitgrant-demo up DIR")
	return g.err
}

func (g *guide) say(text string) {
	if g.err == nil {
		fmt.Fprintf(g.out, "\n# %s\n", text)
	}
}

func (g *guide) command(who string, env stack.Env, line string) *exec.Cmd {
	fmt.Fprintf(g.out, "%s$ %s\n", who, line)
	cmd := env.Command(g.ctx, g.dir, "sh", "-c", "exec "+line)
	cmd.Stdout, cmd.Stderr = g.out, g.out
	return cmd
}

func (g *guide) agent(line string, succeeds bool) {
	if g.err != nil {
		return
	}
	if err := g.command("agent", g.Agent, line).Run(); (err == nil) != succeeds {
		g.err = errors.Join(fmt.Errorf("%q did not end as the tour expects", line), err)
	}
}

func (g *guide) admin(line string) {
	if g.err == nil {
		g.err = g.command("approver", g.Admin, line).Run()
	}
}

func (g *guide) quietly(line string) {
	if g.err == nil {
		_, g.err = g.Agent.Run(g.dir, "sh", "-c", line)
	}
}

func (g *guide) heldPush() {
	if g.err != nil {
		return
	}
	push := g.command("agent", g.Agent, "git push origin agent/x:main")
	if g.err = push.Start(); g.err != nil {
		return
	}
	var open []api.Request
	for tries := 0; len(open) == 0 && g.err == nil; tries++ {
		time.Sleep(300 * time.Millisecond)
		list, err := g.Admin.Run(g.dir, "gitgrantctl", "approvals", "list", "--json")
		if err == nil {
			err = json.Unmarshal([]byte(list), &open)
		}
		g.err = err
		if tries == 100 {
			g.err = errors.New("the push was not held")
		}
	}
	if g.err == nil {
		fmt.Fprintln(g.out)
		g.admin("gitgrantctl approvals show " + open[0].ID)
		fmt.Fprintln(g.out)
		g.admin("gitgrantctl approvals approve " + open[0].ID)
	}
	if g.err != nil {
		_ = push.Process.Kill()
	}
	waitErr := push.Wait()
	g.err = errors.Join(g.err, waitErr)
}
