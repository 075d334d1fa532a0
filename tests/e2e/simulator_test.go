package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/tests/standin"
)

var simulatorSeeds = flag.Int("simulator.seeds", 1, "how many seeds TestSimulatorAgreesWithTheGateway runs")

// On generated policies and actions, the simulator's effect and reason are what real git and real calls get.
// Every hold is a ticket, so that nothing waits.
func TestSimulatorAgreesWithTheGateway(t *testing.T) {
	for seed := range *simulatorSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, nil)
			c := &comparison{repo: w.clone(payAPI), client: w.holder().client, seen: map[string]bool{}}
			c.random, c.base = rand.New(rand.NewPCG(uint64(seed), 2)), c.ref("HEAD")
			for range 8 {
				c.publishSomePolicy()
				for _, compare := range []func(){c.push, c.push, c.push, c.merge, c.fetch, c.tool, c.command} {
					compare()
				}
			}
			if len(c.seen) < 10 {
				t.Fatalf("the actions met only %v", c.seen)
			}
		})
	}
}

type comparison struct {
	repo
	random *rand.Rand
	client *apiclient.Machine
	base   string
	steps  int
	seen   map[string]bool // each kind of action with each effect
}

func (c *comparison) one(items ...string) string { return items[c.random.IntN(len(items))] }

func (c *comparison) maybe(items ...string) string {
	if c.random.IntN(2) == 0 {
		return ""
	}
	return c.one(items...) + "\n"
}

// publishSomePolicy draws again where a policy does not load, as when one rule hides another.
func (c *comparison) publishSomePolicy() {
	effect := func() string { return c.one("allow", "allow", "deny", "ticket admins") + "\n" }
	for range 100 {
		policy := "limits {\nholds 1000\n}\nrole admins {\nadmin\n}\nuser grace admins\nuser ada all\n" +
			"role all {\nfetch acme/pay-*\npush acme/pay-api\ntools write on acme/*\n}\n"
		for n := range 3 {
			policy += fmt.Sprintf("rule r%d {\n", n) +
				c.one("branches a/*", "branches b/*", "tags a/*", "users ada") + "\n" +
				c.maybe("changes force delete", "changes create update force") +
				c.maybe("paths docs", "paths .github/workflows", "larger_than 100") +
				c.maybe("authors bot@*", "commit_message ^Fix") +
				c.maybe("workflows", "report_only") + effect() + "}\n"
		}
		policy += "rule rest {\nchanges create update delete\n" + effect() + "}\n" +
			"rule fetches {\non fetch\n" + effect() + "}\n" +
			"rule calls {\ntools " + c.one("write", "issue_create", "pr_merge") + "\n" + effect() + "}\n" +
			"rule commands {\ncommand \"deploy *\"\n" + effect() + "}\n"
		c.Gateway.Policy = policy
		if c.Gateway.Run("reload") == nil {
			return
		}
	}
	c.t.Fatal("no policy loads")
}

// compare checks what happened against the simulator.
func (c *comparison) compare(kind string, passed bool, said string, scenario ...string) {
	c.t.Helper()
	simulated := ctl[api.Simulation](c.world, append([]string{"simulate", "--user", "ada"}, scenario...)...)
	effect := api.Deny
	if passed {
		effect = api.Allow
	} else if strings.Contains(said, "needs approval by") {
		effect = api.Ticket
	}
	if simulated.Effect != effect || !strings.Contains(said, simulated.Reason) {
		c.t.Fatalf("%q: the simulator says %s (%s), and the gateway %s:\n%s\n%s",
			scenario, simulated.Effect, simulated.Reason, effect, said, c.Gateway.Policy)
	}
	c.seen[kind+" "+string(effect)] = true
}

// commitSomething makes one commit on the base, and returns it as the simulator's flags.
func (c *comparison) commitSomething() []string {
	c.steps++
	path, size := c.one("docs/a.md", "src/a.go", ".github/workflows/a.yml"), c.one("50", "500")
	author, message := c.one("bot@example.com", "ada@example.com"), c.one("Fix it", "Try it")
	c.git("checkout", "--quiet", "--detach", c.base)
	c.write(path, fmt.Sprintf("%"+size+"d", c.steps))
	c.git("add", "--all")
	c.git("commit", "--quiet", "--author", "A <"+author+">", "-m", message)
	return []string{"--repo", payAPI, "--path", path, "--size", size, "--author", author, "--message", message}
}

func (c *comparison) try(program string, args ...string) (passed bool, said string) {
	out, err := c.env.Command(c.t.Context(), c.dir, program, args...).CombinedOutput()
	return err == nil, string(out)
}

func (c *comparison) push() {
	scenario, change := c.commitSomething(), c.one("create", "update", "force", "delete")
	ref := fmt.Sprint(c.one("refs/heads/a/", "refs/heads/b/", "refs/tags/a/"), c.steps)
	source, old := "HEAD", c.base
	if change == "force" {
		old = c.upstream().git("commit-tree", "-p", c.base, "-m", "Dropped", c.base+"^{tree}")
	}
	if change != "create" {
		c.upstream().git("update-ref", ref, old)
	}
	if change == "delete" {
		source = ""
	}
	passed, said := c.try("git", "push", "--force", "origin", source+":"+ref)
	c.compare("push", passed, said, append(scenario, "--ref", ref, "--change", change)...)
}

func (c *comparison) call(tool forge.Tool, args forge.Args) (passed bool, said string) {
	args.Repo = payAPI
	_, err := apiclient.Call(c.t.Context(), c.client, api.CallTool, api.ToolCall{Tool: tool, Args: args})
	return err == nil, fmt.Sprint(err)
}

// merge rebases, so that the base gains just the one commit that the simulator describes.
func (c *comparison) merge() {
	scenario := c.commitSomething()
	head, base := fmt.Sprint("head/", c.steps), fmt.Sprint(c.one("a/", "b/"), c.steps)
	c.at(c.Direct, c.dir).git("push", c.RepoURL(payAPI), "HEAD:refs/heads/"+head, c.base+":refs/heads/"+base)
	number := 0
	c.GitHub.Threads(payAPI, func(threads *[]*standin.Thread) {
		*threads = append(*threads, &standin.Thread{Title: "A change", Head: head, Base: base})
		number = len(*threads)
	})
	passed, said := c.call(forge.PRMerge, forge.Args{Number: number, Method: "rebase"})
	c.compare("merge", passed, said, append(scenario, "--tool", "pr_merge", "--ref", base)...)
}

func (c *comparison) fetch() {
	name := c.one(payAPI, payAPI, "acme/payroll")
	passed, said := c.try("git", "ls-remote", c.RepoURL(name))
	c.compare("fetch", passed, said, "--repo", name, "--fetch")
}

func (c *comparison) tool() {
	passed, said := c.call(forge.IssueCreate, forge.Args{Title: "A fault"})
	c.compare("tool", passed, said, "--repo", payAPI, "--tool", "issue_create")
}

func (c *comparison) command() {
	line := c.one("deploy now", "cd x && deploy all", "ls", "git push")
	_, err := apiclient.Call(c.t.Context(), c.client, api.GateCommand, api.Command{Text: line})
	c.compare("command", err == nil, fmt.Sprint(err), "--command", line)
}
