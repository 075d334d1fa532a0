package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// TestScripts runs each scenario in testdata as an agent, on a stack of its own. A script's file
// "policy" replaces the demo's policy, "rules" goes ahead of it, and "site" replaces the site block.
func TestScripts(t *testing.T) {
	runScripts(t, func(t testing.TB, prepare func(*stack.Stack)) *world { return start(t, stack.Options{}, prepare) })
}

// These repeat the scripts in which issuer and endpoint have most to say to each other.
func TestScriptsWithEndpointApart(t *testing.T) {
	runScripts(t, func(t testing.TB, prepare func(*stack.Stack)) *world {
		return start(t, stack.Options{Split: true}, prepare)
	}, "everyday", "hold", "secrets")
}

func TestScriptsOnAFleet(t *testing.T) {
	runScripts(t, func(t testing.TB, prepare func(*stack.Stack)) *world {
		options, _ := onPostgres(t, stack.Options{Replicas: 2})
		return start(t, options, prepare)
	}, "everyday", "hold", "hostile_text", "many_refs", "several_refs")
}

// The other scripts need what only GitHub has, such as an App's listing or its public repositories.
// many_refs would take minutes, since Gitea's hook starts a process for each ref.
func TestScriptsOnGitea(t *testing.T) {
	runScripts(t, func(t testing.TB, prepare func(*stack.Stack)) *world {
		return start(t, stack.Options{}, func(s *stack.Stack) { prepare(s); useGitea(t, s) })
	}, "catch_up", "changes", "conditions", "everyday", "fetch_rules", "hold", "limits", "refusals", "secrets", "several_refs", "ticket")
}

type worldKey struct{}

// runScripts runs the named scripts, or else all.
func runScripts(t *testing.T, start func(testing.TB, func(*stack.Stack)) *world, names ...string) {
	t.Parallel()
	params := testscript.Params{RequireExplicitExec: true, Cmds: commands, Dir: "testdata"}
	for _, name := range names {
		params.Dir, params.Files = "", append(params.Files, "testdata/"+name+".txtar")
	}
	params.Setup = func(env *testscript.Env) error {
		file := func(name string) string {
			text, _ := os.ReadFile(filepath.Join(env.WorkDir, name)) // most scripts have none
			return string(text)
		}
		w := start(env.T().(testing.TB), func(s *stack.Stack) {
			s.Gateway.Policy = file("rules") + cmp.Or(file("policy"), stack.DemoPolicy)
			s.Gateway.Site = cmp.Or(file("site"), s.Gateway.Site)
		})
		env.Values[worldKey{}] = w
		env.Vars = append(env.Vars, w.Agent.With("SECRET="+newSecret(), "STACK="+w.Dir, "GATEWAY="+w.Gateway.URL, "API="+w.RepoURL(payAPI))...)
		return nil
	}
	testscript.Run(t, params)
}

func worldOf(ts *testscript.TestScript) *world { return ts.Value(worldKey{}).(*world) }

func here(ts *testscript.TestScript) repo { return worldOf(ts).at(worldOf(ts).Agent, ts.MkAbs(".")) }

func expect(ts *testscript.TestScript, negated, holds bool, format string, args ...any) {
	if holds == negated {
		ts.Fatalf(format, args...)
	}
}

var commands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	// commit PATH WORD... commits a file of one line.
	"commit": func(ts *testscript.TestScript, _ bool, args []string) {
		here(ts).commit(args[0], strings.Join(args[1:], " ")+"\n")
	},
	// noise PATH SIZE commits random bytes.
	"noise": func(ts *testscript.TestScript, _ bool, args []string) {
		size, err := humanize.ParseBytes(args[1])
		ts.Check(err)
		here(ts).commit(args[0], noise(int(size)))
	},
	// landed REF [REVISION] checks that acme/pay-api's ref upstream has the local value, by default HEAD's.
	"landed": func(ts *testscript.TestScript, negated bool, args []string) {
		theirs, ours := worldOf(ts).upstream().ref(args[0]), here(ts).ref(append(args, "HEAD")[1])
		expect(ts, negated, theirs == ours && ours != "", "upstream has %q, and the clone %q", theirs, ours)
	},
	// uploaded REVISION checks that acme/pay-api holds an object.
	"uploaded": func(ts *testscript.TestScript, negated bool, args []string) {
		id := here(ts).git("rev-parse", args[0])
		expect(ts, negated, worldOf(ts).upstream().has(id), "object %s upstream", id)
	},
	// request waits for the one open request, and sets $REQUEST.
	"request": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Setenv("REQUEST", worldOf(ts).request().ID) },
	// as WHO COMMAND... runs as direct git, the first admin, or a user with a token of their own.
	"as": func(ts *testscript.TestScript, negated bool, args []string) {
		w := worldOf(ts)
		env, known := map[string]stack.Env{"direct": w.Direct, "first-admin": w.FirstAdmin(), "grace": w.Admin}[args[0]]
		if !known {
			var err error
			env, err = w.Person(args[0])
			ts.Check(err)
		}
		cmd := env.Command(w.t.Context(), ts.MkAbs("."), args[1], args[2:]...)
		cmd.Stdout, cmd.Stderr = ts.Stdout(), ts.Stderr()
		err := cmd.Run()
		expect(ts, negated, err == nil, "the command's error is %v", err)
	},
	// reload FILE puts a file's rules ahead of the demo's policy.
	"reload": func(ts *testscript.TestScript, _ bool, args []string) {
		gateway := worldOf(ts).Gateway
		gateway.Policy = ts.ReadFile(args[0]) + stack.DemoPolicy
		ts.Check(gateway.Run("reload"))
	},
	// newrepo NAME [INIT-ARG...] adds an empty repository upstream.
	"newrepo": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(worldOf(ts).NewRepo(args[0], nil, args[1:]...))
	},
	// branches PREFIX COUNT makes local branches at HEAD.
	"branches": func(ts *testscript.TestScript, _ bool, args []string) {
		count, err := strconv.Atoi(args[1])
		ts.Check(err)
		var input strings.Builder
		for n := range count {
			input.WriteString("update refs/heads/" + args[0] + strconv.Itoa(n) + " HEAD\n")
		}
		r := here(ts)
		cmd := r.env.Command(r.t.Context(), r.dir, "git", "update-ref", "--stdin")
		cmd.Stdin = strings.NewReader(input.String())
		ts.Check(cmd.Run())
	},
	// keep NAME sets a variable to the last command's output.
	"keep": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
	},
}
