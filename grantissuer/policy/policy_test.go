package policy

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

type words = []string

func compile(rules ...Rule) (*Policy, error) {
	all := Coverage{Repos: words{"acme/*"}}
	return Compile(Config{
		Roles: []Role{{Name: "dev", Fetch: all, Push: all}, {Name: "leads"}},
		Users: []User{{"Ada", words{"dev"}}, {"bo", words{"dev", "leads"}}},
		Rules: rules,
	}, words{"forge"})
}

func mustCompile(t *testing.T, rules ...Rule) *Policy {
	t.Helper()
	p, err := compile(rules...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var ada = UserAtRepo{User: "ada", Upstream: "forge", Repo: review.Repo{Name: "acme/app"}}

func TestPatterns(t *testing.T) {
	branch := refSyntax(gitwire.BranchPrefix)
	for _, c := range []struct {
		syntax  syntax
		typed   string
		yes, no words
	}{
		{branch, "agent/**", words{"agent/x", "agent/x/y"}, words{"agent", "agents/x", "Agent/x"}},
		{branch, "agent/", words{"agent/x/y"}, words{"agent"}},
		{branch, "refs/heads/main", words{"main"}, words{"main/x", "mainline"}},
		{branch, "agent/{user}/**", words{"agent/ada/x"}, words{"agent/bo/x", "agent/user/x"}},
		{branch, "{main,release-*}", words{"main", "release-1"}, words{"release-1/x"}},
		{branch, "**", words{"a", "a/b"}, nil},
		{pathSyntax, "*.pem", words{"a.pem", "x/y/.b.pem"}, words{"a.pem.txt"}},
		{pathSyntax, ".env", words{".env", "x/.env"}, words{".envrc"}},
		{pathSyntax, "/README.md", words{"README.md"}, words{"x/README.md"}},
		{pathSyntax, "./docs/*", words{"docs/a"}, words{"docs/a/b", "x/docs/a"}},
		{pathSyntax, ".github/workflows", words{".github/workflows", ".github/workflows/a/b.yml"}, words{".github/workflows2/a"}},
		{repoSyntax, "Acme/App.git/", words{"acme/app"}, words{"acme/app-private", "acme/app.wiki"}},
	} {
		compiled, err := c.syntax.compile(words{c.typed})
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range slices.Concat(c.yes, c.no) {
			if got := compiled.match(s, "ada"); got != slices.Contains(c.yes, s) {
				t.Errorf("%q on %q: got %v", c.typed, s, got)
			}
		}
	}
}

// A rule is called hidden only if it is.
func TestCoversIsSound(t *testing.T) {
	joined := func(pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 3), func(parts words) string { return strings.Join(parts, "/") })
	}
	globs := joined("a", "b", "*", "**", "a*", "*b", "?", "{user}", "{a,b}")
	var names words
	for _, a := range (words{"a", "b", "ab", "ada"}) {
		for _, rest := range (words{"", "/a", "/b", "/ada", "/a/b", "/b/a", "/a/a", "/b/b", "/a/b/ab/a"}) {
			names = append(names, a+rest)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom([]syntax{refSyntax(gitwire.BranchPrefix), pathSyntax}).Draw(t, "syntax")
		earlier, _ := s.compile(words{globs.Draw(t, "earlier")})
		later, _ := s.compile(words{globs.Draw(t, "later")})
		for _, name := range names {
			if earlier.covers(later) && later.match(name, "ada") && !earlier.match(name, "ada") {
				t.Fatalf("%v does not cover %v on %q", earlier, later, name)
			}
		}
	})
}

func TestRulesThatAreRefused(t *testing.T) {
	allow := func(r Rule) Rule { r.Effect = api.Allow; return r }
	force := []review.Change{review.Force}
	for want, rules := range map[string][]Rule{
		"earlier rule a": {allow(Rule{Name: "a", Branches: words{"x/**"}}), allow(Rule{Name: "b", Branches: words{"x/y/*"}, Changes: force})},
		"can never":      {allow(Rule{Name: "a", Repos: words{"acme/*"}}), allow(Rule{Name: "b", Repos: words{"acme/x"}, Tags: words{"v*"}})},
		"no effect":      {{Name: "a"}},
		"unknown user":   {allow(Rule{Name: "a", Users: words{"nobody"}})},
		"rule on fetch":  {allow(Rule{Name: "a", On: grant.Fetch, Branches: words{"main"}})},
		"no negation":    {allow(Rule{Name: "a", Paths: words{"!docs"}})},
		"valid pattern":  {allow(Rule{Name: "a", Paths: words{"[a"}})},
		"regular expr":   {allow(Rule{Name: "a", CommitMessages: words{"("}})},
		"belong to":      {allow(Rule{Name: "a", Approvals: 2})},
		"own belongs":    {allow(Rule{Name: "a", Own: true, Paths: words{"docs"}})},
		"nobody could":   {{Name: "a", Users: words{"bo"}, Effect: api.Hold, Approvers: words{"leads"}}},
	} {
		if _, err := compile(rules...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	mustCompile(t, Rule{Name: "watch", Effect: api.Deny, ReportOnly: true}, allow(Rule{Name: "a", Changes: force}),
		Rule{Name: "b", Users: words{"BO"}, Effect: api.Hold, Approvers: words{"Owner"}}, allow(Rule{Name: "c"}))
}

func TestDecisions(t *testing.T) {
	p := mustCompile(t,
		Rule{Name: "ci", Paths: words{".github/workflows/**"}, Effect: api.Hold, Approvers: words{"leads"}},
		Rule{Name: "leads", Roles: words{"leads"}, Repos: words{"acme/lab"}, Effect: api.Allow},
		Rule{Name: "docs", Branches: words{"main"}, Paths: words{"docs/**"}, Effect: api.Allow},
		Rule{Name: "own", Branches: words{"agent/{user}/**"}, Changes: review.Changes, Effect: api.Allow},
	)
	for _, c := range []struct {
		scenario api.Scenario
		want     string
	}{
		{api.Scenario{Ref: "refs/heads/agent/ada/x", Change: review.Force}, "allow own"},
		{api.Scenario{Ref: "refs/heads/agent/bo/x"}, "deny "},
		{api.Scenario{Ref: "refs/heads/agent/ada/x", Paths: words{"a", ".github/workflows/x"}}, "hold own ci"},
		{
			api.Scenario{Ref: "refs/heads/agent/ada/x", Paths: words{".github/workflows/x"}, Change: review.Force},
			"hold ci own",
		},
		{api.Scenario{Ref: "refs/heads/main", Paths: words{".github/workflows/x"}, Change: review.Force}, "deny ci"},
		{api.Scenario{Ref: "refs/heads/agent/ada/x", Secret: "github-pat"}, "deny "},
		{api.Scenario{Ref: "refs/heads/main", Paths: words{"docs/a"}}, "allow docs"},
		{api.Scenario{Ref: "refs/heads/main", Paths: words{"docs/a", "b"}}, "deny "},
		{api.Scenario{Ref: "refs/heads/main"}, "deny "},
		{api.Scenario{User: "bo", Repo: "ACME/Lab", Ref: "refs/heads/x"}, "allow leads"},
		{api.Scenario{User: "bo", Repo: "acme/lab", Ref: "refs/tags/v1", Change: review.Create}, "deny leads"},
		{api.Scenario{User: "bo", Ref: "refs/heads/x", Paths: words{".github/workflows/x"}}, "deny ci"}, // only bo could approve
		{api.Scenario{Repo: "other/app", Ref: "refs/heads/agent/ada/x"}, "deny "},
	} {
		s := c.scenario
		s.User, s.Repo, s.Op = cmp.Or(s.User, "ada"), cmp.Or(s.Repo, "acme/app"), grant.Push
		if got, err := p.Simulate(s); err != nil || string(got.Effect)+" "+strings.Join(got.Rules, " ") != c.want {
			t.Errorf("%+v: got %s %v (%s), %v", s, got.Effect, got.Rules, got.Reason, err)
		}
	}
}

func TestAuthorsAreJudgedWithTheirOwnPaths(t *testing.T) {
	p := mustCompile(t,
		Rule{Name: "bot", Authors: words{"bot@*"}, Paths: words{"deps/**"}, Effect: api.Allow},
		Rule{Name: "staff", Authors: words{"*@acme.example"}, Paths: words{"src/**"}, Effect: api.Allow},
	).ForPush(ada)
	facts := &review.Facts{Commits: []review.Commit{
		{Email: "bot@x", Files: []review.File{{Path: "deps/a"}}},
		{Email: "A@Acme.example", Files: []review.File{{Path: "src/a"}}},
		{Email: "bot@x"},
		{Email: "stranger@x"},
	}}
	for _, c := range []struct {
		commits []int
		want    api.Effect
	}{{[]int{0, 1}, api.Allow}, {[]int{0, 2}, api.Allow}, {[]int{0, 3}, api.Deny}, {nil, api.Deny}} {
		ref := review.RefFacts{Update: gitwire.Update{Ref: "refs/heads/x"}, Change: review.Update, Commits: c.commits}
		if got := p.Decide(facts, ref); got.Effect != c.want {
			t.Errorf("commits %v: got %+v", c.commits, got)
		}
	}
}

// The early refusal never turns away what inspection could have let through, and nothing passes without a rule.
func TestScreenAgreesWithDecide(t *testing.T) {
	some := func(t *rapid.T, label string, items ...string) words {
		return rapid.SliceOfN(rapid.SampledFrom(items), 0, 1).Draw(t, label)
	}
	rapid.Check(t, func(t *rapid.T) {
		var rules []Rule
		for _, name := range (words{"a", "b", "c"}) {
			r := Rule{
				Name: name, Branches: some(t, "branches", "main", "x/**"), Tags: some(t, "tags", "v*"), Paths: some(t, "paths", "docs/**", "*.go"),
				Changes: rapid.SliceOfN(rapid.SampledFrom(review.Changes), 0, 2).Draw(t, "changes"),
				Effect:  rapid.SampledFrom([]api.Effect{api.Allow, api.Deny}).Draw(t, "effect"), ReportOnly: rapid.IntRange(0, 4).Draw(t, "report") == 0,
			}
			if _, err := compile(append(rules, r)...); err == nil {
				rules = append(rules, r)
			}
		}
		p, _ := compile(rules...)
		id := rapid.SampledFrom([]gitwire.OID{"0", "1"})
		u := gitwire.Update{Ref: rapid.SampledFrom([]gitwire.RefName{"refs/heads/main", "refs/heads/x/y", "refs/tags/v1"}).Draw(t, "ref"), Old: id.Draw(t, "old"), New: id.Draw(t, "new")}
		ref := review.RefFacts{Update: u, Change: rapid.SampledFrom(review.PossibleChanges(u)).Draw(t, "change")}
		for _, path := range rapid.SliceOfN(rapid.SampledFrom(words{"docs/a", "a.go", "other"}), 0, 2).Draw(t, "files") {
			ref.Files = append(ref.Files, review.File{Path: path})
		}
		screened, decided := p.ForPush(ada).Screen(u), p.ForPush(ada).Decide(&review.Facts{}, ref)
		if screened.Effect == api.Deny && (decided.Effect != api.Deny || screened.Reason == "") || decided.Effect == "" || decided.Effect == api.Allow && decided.Rules == nil {
			t.Fatalf("screened %+v, decided %+v", screened, decided)
		}
	})
}

func TestOneRequestMeetsEveryRule(t *testing.T) {
	p := mustCompile(t,
		Rule{Name: "a", Branches: words{"a"}, Effect: api.Hold, Approvers: words{"leads"}},
		Rule{Name: "b", Branches: words{"b"}, Effect: api.Ticket, Approvers: words{"leads", "owner"}, Approvals: 2, ValidFor: Duration(time.Minute)},
	)
	decide := func(ref gitwire.RefName) Decision {
		return p.ForPush(ada).Decide(&review.Facts{}, review.RefFacts{Update: gitwire.Update{Ref: ref}, Change: review.Create})
	}
	terms := termsOf(decide("refs/heads/a"))
	if terms.Ticket || terms.Timeout != 5*time.Minute || terms.ValidFor != time.Hour {
		t.Errorf("got %+v", terms)
	}
	terms = termsOf(decide("refs/heads/a"), decide("refs/heads/b"))
	if !terms.Ticket || terms.Timeout != 24*time.Hour || terms.ValidFor != time.Minute || terms.Needs.String() != "leads and 2 of leads or owner" {
		t.Errorf("got %+v", terms)
	}
	bo, owner := api.Vote{User: "bo", Approve: true}, api.Vote{User: "ada", Approve: true}
	if p.Satisfied(terms.Needs, "ada", []api.Vote{bo}) || p.Satisfied(terms.Needs, "ada", []api.Vote{owner}) || !p.Satisfied(terms.Needs, "ada", []api.Vote{bo, owner}) {
		t.Error("the votes are miscounted")
	}
}

// Whatever a rule's patterns are, it is refused or decides without letting a force push through.
func FuzzPatterns(f *testing.F) {
	seed, err := compile(
		Rule{Name: "a", Branches: words{"agent/{user}/**"}, Paths: words{"docs/*.md"}, Effect: api.Allow},
		Rule{Name: "b", Commands: words{"git push*"}, Effect: api.Deny})
	if err != nil {
		f.Fatalf("the seed is refused: %v", err)
	}
	update := api.Scenario{
		User: "ada", Repo: "acme/app", Op: grant.Push,
		Ref: "refs/heads/agent/ada/x", Change: review.Update, Paths: words{"docs/a.md"},
	}
	if got, err := seed.Simulate(update); err != nil || got.Effect != api.Allow {
		f.Fatalf("the seed's update gets %+v, %v", got, err)
	}
	f.Add("agent/{user}/**", "docs/*.md", "git push*", "agent/ada/x")
	if _, err := compile(Rule{Name: "a", Branches: words{"agent/{user}/**"}, Effect: api.Allow}); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, branch, path, command, name string) {
		if len(branch)+len(path)+len(command)+len(name) > 200 {
			return
		}
		p, err := compile(Rule{Name: "a", Branches: words{branch}, Paths: words{path}, Effect: api.Allow}, Rule{Name: "b", Commands: words{command}, Effect: api.Deny})
		if err != nil {
			return
		}
		p.Decide(ada, Command{name})
		got, err := p.Simulate(api.Scenario{User: "ada", Repo: "acme/app", Op: grant.Push, Ref: gitwire.FullRef(name), Change: review.Force, Paths: words{name}})
		if err == nil && got.Effect != api.Deny {
			t.Fatalf("got %+v", got)
		}
	})
}
