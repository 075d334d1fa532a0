package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

func pushTo(branch string, change review.Change) review.RefFacts {
	return review.RefFacts{Update: gitwire.Update{Ref: gitwire.FullRef(branch)}, Change: change}
}

func hold(r Rule) Rule {
	r.Effect, r.Approvers = api.Hold, words{"leads", "owner"}
	return r
}

var ownRule = Rule{Name: "own", Branches: words{"agent/{user}/**"}, Changes: review.Changes, Effect: api.Allow}

func TestOwnBranches(t *testing.T) {
	p := mustCompile(t,
		hold(Rule{Name: "frozen", Branches: words{"agent/{user}/frozen"}}),
		hold(Rule{Name: "rewrites", Branches: words{"bot/**"}, Changes: []review.Change{review.Force}}),
		ownRule,
		Rule{Name: "marked", Branches: words{"bot/**"}, Own: true, Effect: api.Allow},
		Rule{Name: "mixed", Branches: words{"users/{user}", "shared"}, Effect: api.Allow},
		Rule{Name: "docs", Branches: words{"docs/{user}"}, Paths: words{"docs"}, Effect: api.Allow},
	).ForPush(ada)
	for branch, want := range map[string]bool{
		"agent/ada/x": true, "bot/x": true, "users/ada": true,
		"agent/bo/x": false, "agent/ada/frozen": false, "shared": false, "docs/ada": false, "main": false,
	} {
		for _, change := range []review.Change{review.Create, review.Update, review.Force} {
			if got := p.Exemption([]review.RefFacts{pushTo(branch, change)}, nil); (got.Own != nil) != want {
				t.Errorf("%s of %s: got %+v", change, branch, got)
			}
		}
	}
}

func TestGuardedBranches(t *testing.T) {
	workflows := hold(Rule{Name: "ci", Branches: words{"agent/**"}, Paths: words{".github/workflows"}})
	allow := func(r Rule) Rule {
		r.Name, r.Effect = "allow", api.Allow
		return r
	}
	release := words{"release/*"}
	for name, c := range map[string]struct {
		rules   []Rule
		guarded bool
	}{
		"no rule":              {nil, true},
		"held":                 {[]Rule{hold(Rule{Name: "h", Branches: release}), allow(Rule{})}, true},
		"allowed":              {[]Rule{allow(Rule{Branches: release})}, false},
		"allowed to another":   {[]Rule{allow(Rule{Users: words{"bo"}, Branches: release})}, false},
		"another's own":        {[]Rule{allow(Rule{Branches: words{"release/{user}"}})}, false},
		"held for some":        {[]Rule{hold(Rule{Name: "h", Users: words{"ada"}}), allow(Rule{})}, false},
		"held on some content": {[]Rule{hold(Rule{Name: "h", Paths: words{"src"}}), allow(Rule{})}, false},
		"free to create":       {[]Rule{allow(Rule{Changes: []review.Change{review.Create}})}, false},
		"free to delete":       {[]Rule{allow(Rule{Changes: []review.Change{review.Delete}})}, true},
		"free elsewhere":       {[]Rule{allow(Rule{Repos: words{"acme/lab"}})}, true},
		"only reported":        {[]Rule{allow(Rule{ReportOnly: true})}, true},
		"free to an author":    {[]Rule{allow(Rule{Authors: words{"bot@*"}})}, false},
		"harmless paths":       {[]Rule{allow(Rule{Paths: words{"docs/**"}})}, true},
		"paths that are held":  {[]Rule{allow(Rule{Paths: words{".github/**"}})}, false},
		"paths held there too": {
			[]Rule{hold(Rule{Name: "h", Branches: release}), allow(Rule{Paths: words{"*.yml"}})}, true,
		},
	} {
		p := mustCompile(t, append([]Rule{workflows, ownRule}, c.rules...)...).ForPush(ada)
		branches := []gitwire.RefName{"refs/heads/agent/bo/x", "refs/heads/release/1", "refs/tags/v1"}
		got := p.Exemption([]review.RefFacts{pushTo("agent/ada/x", review.Create)}, branches)
		want := map[bool]string{true: "[refs/heads/release/1]", false: "[]"}[c.guarded]
		if fmt.Sprint(got.Guarded) != want {
			t.Errorf("%s: got %v", name, got.Guarded)
		}
	}
}

func TestAnExemptionThatWasTakenAwayIsNoticed(t *testing.T) {
	facts := &review.Facts{Refs: []review.RefFacts{pushTo("agent/ada/x", review.Update)}}
	before := mustCompile(t, ownRule).ForPush(ada)
	facts.Exemption = before.Exemption(facts.Refs, []gitwire.RefName{"refs/heads/develop"})
	if !before.Gives(facts) {
		t.Error("the policy does not give its own exemption")
	}
	for _, rules := range [][]Rule{
		{ownRule, {Name: "free", Branches: words{"develop"}, Effect: api.Allow}},
		{{Name: "shared", Branches: words{"agent/**"}, Effect: api.Allow}},
	} {
		if mustCompile(t, rules...).ForPush(ada).Gives(facts) {
			t.Errorf("%+v still gives it", rules)
		}
	}
}

// A hold on content never loosens what the ref's own rule says of a force push.
func TestForceUnderAHoldOnContent(t *testing.T) {
	force := []review.Change{review.Force}
	for want, ofRef := range map[string]Rule{
		"hold [ci ref] 1": {Name: "ref", Changes: force, Effect: api.Allow},
		"hold [ci ref] 2": hold(Rule{Name: "ref", Changes: force}),
		"deny [ci] 0":     {Name: "ref", Effect: api.Allow},
	} {
		ref := pushTo("x", review.Force)
		ref.Files = []review.File{{Path: "ci/job"}}
		rules := mustCompile(t, hold(Rule{Name: "ci", Paths: words{"ci"}}), ofRef).ForPush(ada)
		got := rules.Decide(&review.Facts{}, ref)
		if fmt.Sprint(got.Effect, " ", got.Rules, " ", len(termsOf(got).Needs)) != want {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}

func TestWorkflowsThatCannotLandAreRefused(t *testing.T) {
	for _, c := range []struct {
		access                  review.WorkflowAccess
		named, isNew, isAsMerge bool
		want                    string
	}{
		{review.WorkflowsGranted, true, true, false, ""},
		{review.WorkflowsGranted, false, true, false, "no rule that names workflows"},
		{review.WorkflowsGranted, false, false, false, ""},
		{review.WorkflowsGranted, false, false, true, "no rule that names workflows"},
		{review.WorkflowsLacking, true, true, false, "lacks GitHub's workflows permission"},
		{review.WorkflowsLacking, true, false, false, ""},
		{review.WorkflowsUnchecked, false, true, false, ""},
	} {
		who := ada
		who.Repo.Workflows = c.access
		ref := pushTo("main", review.Update)
		ref.Commits, ref.ByMerge = []int{0}, c.isAsMerge
		commit := review.Commit{New: c.isNew, Files: []review.File{{Path: ".github/workflows/a"}}}
		facts := &review.Facts{Commits: []review.Commit{commit}}
		got := mustCompile(t, hold(Rule{Name: "all", Workflows: c.named})).ForPush(who).Decide(facts, ref)
		if got.Held() != (c.want == "") || !strings.Contains(got.Reason, c.want) {
			t.Errorf("%+v: got %+v", c, got)
		}
		if got.workflows && c.access == review.WorkflowsLacking {
			t.Errorf("%+v: asks for a permission that the App lacks", c)
		}
	}
}
