package gate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

type words = []string

// fixture is a gate on a real store. Ada may do everything in acme/app that the rules allow, and Bo approves.
type fixture struct {
	*Gate
	t      *testing.T
	policy *policy.Policy
	actor  Actor
}

func (f *fixture) InForce() *policy.Policy { return f.policy }

func (f *fixture) CheckAccess(m api.Machine) error {
	if !m.Revoked.IsZero() {
		return refusal.Denied.Errorf("the machine was revoked")
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFixture(t *testing.T, rules ...policy.Rule) *fixture {
	s, err := store.Open(t.Context(), store.Location{File: filepath.Join(t.TempDir(), "store.db")})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	f := &fixture{t: t, actor: Actor{Machine: api.Machine{ID: "m-1", User: "ada"}}}
	must(t, s.Write(t.Context(), func(tx *store.Tx) error { return tx.AddMachine(f.actor.Machine, "key") }))
	app := policy.Coverage{Repos: words{"acme/app"}}
	tools := []policy.ToolCoverage{{Tools: words{"write"}, Coverage: app}}
	f.policy, err = policy.Compile(policy.Config{
		Roles: []policy.Role{{Name: "dev", Fetch: app, Push: app, Tools: tools}, {Name: "leads"}},
		Users: []policy.User{{Name: "ada", Roles: words{"dev"}}, {Name: "bo", Roles: words{"leads"}}},
		Rules: rules,
	}, words{"forge"})
	must(t, err)
	desk := &approval.Desk{Store: s, Policy: f.InForce, MaxOpen: 10, Now: time.Now}
	f.Gate = &Gate{Store: s, People: f, Approvals: desk, Now: time.Now}
	return f
}

func inApp(action policy.Action) Attempt {
	return Attempt{Action: action, Upstream: "forge", Repo: review.Repo{ID: "1", Name: "acme/app"}}
}

func (f *fixture) decide(attempt Attempt) (Result, error) {
	return f.Decide(f.t.Context(), f.actor, attempt)
}

func (f *fixture) vote(request string, approve bool) {
	ballot := api.Ballot{Request: request, Approve: approve}
	_, err := f.Approvals.Vote(f.t.Context(), approval.Viewer{User: "bo"}, ballot)
	must(f.t, err)
}

func (f *fixture) expectEvents(want string) {
	f.t.Helper()
	records, err := f.Store.Read(f.t.Context()).Records(api.AuditQuery{Limit: 100})
	must(f.t, err)
	var events words
	for _, record := range records {
		events = append(events, string(record.Event))
	}
	if got := strings.Join(events, " "); got != want {
		f.t.Fatalf("the chain has %q, not %q", got, want)
	}
}

func pushTo(atomic bool, branches ...string) Attempt {
	facts := new(review.Facts)
	var details []review.Detail
	for _, branch := range branches {
		update := gitwire.Update{Ref: gitwire.FullRef(branch), Old: "1", New: "2"}
		facts.Refs = append(facts.Refs, review.RefFacts{Update: update, Change: review.Update})
		details = append(details, review.Detail{Update: update})
	}
	attempt := inApp(policy.Push{Facts: facts, Atomic: atomic})
	attempt.Details = details
	return attempt
}

var everyAction = map[string]Attempt{
	"fetch":   inApp(policy.Fetch{}),
	"push":    pushTo(false, "main"),
	"tool":    inApp(policy.Tool{Tool: forge.IssueCreate, Args: forge.Args{Repo: "acme/app", Title: "x"}}),
	"command": {Action: policy.Command{Line: "deploy"}},
}

func ruleOn(subject string, effect api.Effect) policy.Rule {
	rule := policy.Rule{Name: "r", On: grant.Op(subject), Effect: effect}
	if effect == api.Hold {
		rule.Approvers = words{"leads"}
	}
	return rule
}

func TestEveryActionIsDecidedAlike(t *testing.T) {
	for subject, attempt := range everyAction {
		t.Run(subject, func(t *testing.T) {
			f := newFixture(t, ruleOn(subject, api.Hold))
			held, err := f.decide(attempt)
			if err != nil || held.Hold == nil {
				t.Fatalf("got %+v, %v", held, err)
			}
			f.vote(held.Hold.Request, true)
			allowed, err := f.decide(attempt)
			if err != nil || allowed.Pending() || allowed.Refused() || allowed.Record.Request != held.Hold.Request {
				t.Fatalf("got %+v, %v", allowed, err)
			}
			f.actor.Machine.Revoked = time.Now()
			refused, _ := f.decide(attempt)
			reasons := fmt.Sprint(refused.Reason, refused.RefusedRefs())
			if !refused.Refused() || !strings.Contains(reasons, "was revoked") {
				t.Fatalf("got %+v", refused)
			}
			f.expectEvents("hold approval decision refusal")
		})
	}
}

func TestNothingPassesWithoutItsRecord(t *testing.T) {
	for subject, attempt := range everyAction {
		f := newFixture(t, ruleOn(subject, api.Allow))
		broken, err := store.Open(t.Context(), store.Location{File: filepath.Join(t.TempDir(), "closed.db")})
		must(t, err)
		must(t, broken.Close())
		f.Store = broken
		if _, err := f.decide(attempt); err == nil {
			t.Errorf("a %s passes unrecorded", subject)
		}
	}
}

func TestOnlyADenialIsRecordedAsOne(t *testing.T) {
	for want, failure := range map[string][]error{
		"": {
			refusal.UpstreamFailed.Errorf("down"), refusal.Invalid.Errorf("bad"), errors.New("broken"),
		},
		"refusal": {refusal.NotFound.Errorf("not listed")},
	} {
		f := newFixture(t)
		for _, cause := range failure {
			attempt := inApp(policy.Fetch{})
			attempt.Gather = func(context.Context, *Attempt) error { return cause }
			if _, err := f.decide(attempt); !errors.Is(err, cause) {
				t.Errorf("got %v for %v", err, cause)
			}
		}
		f.expectEvents(want)
	}
}

func TestDenialRefusesTheHeldRefsOrAllOfAnAtomicPush(t *testing.T) {
	for atomic, open := range map[bool]int{false: 1, true: 0} {
		main := ruleOn("push", api.Hold)
		main.Branches = words{"main"}
		f := newFixture(t, main, policy.Rule{Name: "rest", Effect: api.Allow})
		attempt := pushTo(atomic, "main", "free")
		bare := attempt
		bare.Details = nil
		if result, err := f.decide(bare); err != nil || !result.NeedsDetails {
			t.Fatalf("got %+v, %v", result, err)
		}
		held, err := f.decide(attempt)
		must(t, err)
		f.vote(held.Hold.Request, false)
		f.actor.Waited = held.Hold.Request
		result, err := f.decide(attempt)
		if err != nil || len(result.OpenRefs()) != open || !strings.Contains(result.Refs[0].Reason, "bo denied") {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
}
