package approval

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

// fixture is a desk on a real store, with a clock that the test moves. Ada asks, and Bo and Cy are leads.
type fixture struct {
	*Desk
	t      *testing.T
	now    time.Time
	policy *policy.Policy
}

func newFixture(t *testing.T) *fixture {
	s, err := store.Open(t.Context(), store.Location{File: filepath.Join(t.TempDir(), "store.db")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	f := &fixture{t: t, now: time.Now()}
	f.setLeads("bo", "cy")
	f.Desk = &Desk{
		Store: s, MaxOpen: 1000, Now: func() time.Time { return f.now }, Stopping: func() bool { return false },
		Policy: func() *policy.Policy { return f.policy }, Digest: func() string { return "first" },
	}
	return f
}

func (f *fixture) setLeads(names ...string) {
	config := policy.Config{Roles: []policy.Role{{Name: "leads"}}, Users: []policy.User{{Name: "ada"}}}
	for _, name := range names {
		config.Users = append(config.Users, policy.User{Name: name, Roles: []string{"leads"}})
	}
	var err error
	if f.policy, err = policy.Compile(config, []string{"forge"}); err != nil {
		f.t.Fatal(err)
	}
}

func question(text string, approvals int) Question {
	needs := api.Needs{{Rule: "r", Approvers: []string{"leads"}, Count: approvals}}
	return Question{
		Record: api.Entry{User: "ada", Machine: "m", Op: api.OpCommand}, Text: policy.Text{Exact: text},
		Terms: policy.Terms{Needs: needs, Timeout: 5 * time.Minute, ValidFor: time.Hour}, PolicyDigest: "first",
	}
}

func (f *fixture) ask(q Question) (answer Answer) {
	f.t.Helper()
	err := f.Store.Write(f.t.Context(), func(tx *store.Tx) (err error) {
		answer, err = f.Ask(tx, q)
		return err
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return answer
}

func (f *fixture) vote(user, request string, approve bool) error {
	_, err := f.Vote(f.t.Context(), Viewer{User: user}, api.Ballot{Request: request, Approve: approve})
	return err
}

func (f *fixture) approve(user, request string) {
	f.t.Helper()
	if err := f.vote(user, request, true); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) expect(request string, want api.State) {
	f.t.Helper()
	if got, err := f.Find(f.t.Context(), Viewer{Admin: true}, request); err != nil || got.State != want {
		f.t.Fatalf("request is %s, not %s (%v)", got.State, want, err)
	}
}

func passes(a Answer) bool { return a.Hold == nil && a.Refusal == "" && !a.NeedsDetails }

func TestApprovalCoversOneQuestionOnce(t *testing.T) {
	f, q := newFixture(t), question("deploy", 1)
	id := f.ask(q).Request
	if again := f.ask(q); again.Request != id || again.Hold == nil {
		t.Fatalf("a retry got %+v", again)
	}
	f.approve("bo", id)
	otherUser := q
	otherUser.Record.User = "cy"
	if passes(f.ask(question("deploy all", 1))) || passes(f.ask(otherUser)) {
		t.Fatal("the approval covers another question")
	}
	if first, second := f.ask(q), f.ask(q); !passes(first) || passes(second) || second.Request == id {
		t.Fatalf("got %+v, and then %+v", first, second)
	}
	f.expect(id, api.Used)
}

func TestFetchApprovalLastsItsTime(t *testing.T) {
	f, q := newFixture(t), question("", 1)
	q.Record.Op = grant.Fetch
	id := f.ask(q).Request
	f.now = f.now.Add(4 * time.Minute)
	f.approve("bo", id)
	for range 2 {
		f.now = f.now.Add(29 * time.Minute)
		if !passes(f.ask(q)) {
			t.Fatal("the approval has ended early")
		}
	}
	f.now = f.now.Add(2 * time.Minute)
	if passes(f.ask(q)) {
		t.Fatal("the approval outlasts its time")
	}
	f.expect(id, api.Expired)
}

func TestUndecidedRequestRunsOut(t *testing.T) {
	f, q := newFixture(t), question("deploy", 1)
	answer := f.ask(q)
	f.now = f.now.Add(5 * time.Minute)
	if waiting, err := f.Await(t.Context(), answer.Hold.Watch); waiting || err != nil {
		t.Fatalf("the wait goes on: %v", err)
	}
	if err := f.vote("bo", answer.Request, true); refusal.KindOf(err) != refusal.Conflict {
		t.Fatalf("a late vote got %v", err)
	}
	if err := f.Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.expect(answer.Request, api.Expired)
}

func TestVotesCountByPresentRoles(t *testing.T) {
	f, q := newFixture(t), question("deploy", 2)
	id := f.ask(q).Request
	f.approve("bo", id)
	if f.vote("bo", id, true) == nil || f.vote("ada", id, true) == nil {
		t.Fatal("a second vote or the asker's own counts")
	}
	stored := Viewer{User: "cy", CannotDecide: errors.New("a stored login")}
	if _, err := f.Vote(t.Context(), stored, api.Ballot{Request: id, Approve: true}); err == nil {
		t.Fatal("a credential that cannot decide has voted")
	}
	f.expect(id, api.Open)
	f.approve("cy", id)
	f.setLeads("bo", "di")
	if passes(f.ask(q)) {
		t.Fatal("the vote of someone who has lost the role still counts")
	}
	f.expect(id, api.Superseded)
}

func TestWaiterMeetsTheNewPolicyButNotPastADenial(t *testing.T) {
	f := newFixture(t)
	for _, denied := range []bool{false, true} {
		q := question(fmt.Sprint(denied), 1)
		held := f.ask(q)
		f.Digest = func() string { return "second" }
		if waiting, err := f.Await(t.Context(), held.Hold.Watch); waiting || err != nil {
			t.Fatalf("the wait outlasts a reload: %v", err)
		}
		if denied && f.vote("bo", held.Request, false) != nil {
			t.Fatal("the denial fails")
		}
		q.Waited, q.Terms = held.Request, policy.Terms{}
		if answer := f.ask(q); passes(answer) == denied {
			t.Fatalf("denied is %v, and the answer %+v", denied, answer)
		}
		f.expect(held.Request, map[bool]api.State{true: api.Denied, false: api.Superseded}[denied])
	}
}

func TestOpenRequestsAreLimited(t *testing.T) {
	f := newFixture(t)
	f.MaxOpen = 1
	f.ask(question("a", 1))
	if answer := f.ask(question("b", 1)); !strings.Contains(answer.Refusal, "which is the limit") {
		t.Fatalf("got %+v", answer)
	}
}

// Whatever happens in whatever order, a question passes only on an approval that is in force, and only once.
func TestNothingPassesUnapproved(t *testing.T) {
	f, round, passed := newFixture(t), 0, 0
	rapid.Check(t, func(t *rapid.T) {
		round++
		q := question(fmt.Sprint(round), 1)
		id := f.ask(q).Request
		var approvedUntil time.Time
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 4), 1, 6).Draw(t, "steps") {
			switch step {
			case 0:
				if f.vote("bo", id, true) == nil {
					approvedUntil = f.now.Add(time.Hour)
				}
			case 1:
				if f.vote("cy", id, false) == nil {
					approvedUntil = time.Time{}
				}
			case 2:
				f.now = f.now.Add(40 * time.Minute)
			default:
				answer := f.ask(q)
				if passes(answer) != f.now.Before(approvedUntil) {
					t.Fatalf("got %+v", answer)
				}
				if passes(answer) {
					passed++
				}
				id, approvedUntil = answer.Request, time.Time{}
			}
		}
	})
	if passed == 0 {
		t.Fatal("no question ever passed")
	}
}
