package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Calls of an approver.
var (
	ListRequests = jsonhttp.Route[RequestQuery, []Request]{Path: prefix + "approvals"}
	ShowRequest  = jsonhttp.Route[string, Request]{Path: prefix + "approvals/show"}
	CastVote     = jsonhttp.Route[Ballot, Request]{Path: prefix + "approvals/decide"}
)

// Effect is what policy does with a fetch or an update.
type Effect string

// The effects.
const (
	Allow  Effect = "allow"
	Hold   Effect = "hold"   // wait for approval
	Ticket Effect = "ticket" // refuse now, and allow the same thing after approval
	Deny   Effect = "deny"
)

// State is where a request stands.
type State string

// The states.
const (
	Open       State = "open"
	Approved   State = "approved"
	Used       State = "used"
	Denied     State = "denied"
	Expired    State = "expired"
	Superseded State = "superseded" // the policy or a merge's result changed, so it was decided anew
)

// Owner stands, among a rule's approvers, for the user whose agent asks.
const Owner = "owner"

// Need is what one rule asks of a request.
type Need struct {
	Rule      string   `json:"rule"`
	Approvers []string `json:"approvers"` // roles, or Owner
	Count     int      `json:"count"`
}

// Needs are all that a request must satisfy.
type Needs []Need

func (needs Needs) String() string {
	var parts []string
	seen := map[string]bool{}
	for _, need := range needs {
		part := strings.Join(need.Approvers, " or ")
		if need.Count > 1 {
			part = strconv.Itoa(need.Count) + " of " + part
		}
		if !seen[part] {
			seen[part] = true
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, " and ")
}

// Vote is one person's decision.
type Vote struct {
	User    string    `json:"user"`
	Approve bool      `json:"approve"`
	Comment string    `json:"comment,omitempty"`
	Time    time.Time `json:"time"`
}

// Request asks people to approve a push, a fetch, a tool call or a shell command.
type Request struct {
	ID       string        `json:"id"`
	State    State         `json:"state"`
	Op       grant.Op      `json:"op"`
	User     string        `json:"user"`
	Machine  string        `json:"machine"`
	Host     string        `json:"machine_name"`
	Harness  string        `json:"harness,omitempty"`
	Upstream string        `json:"upstream"`
	Repo     reponame.Name `json:"repo"`
	RepoID   string        `json:"repo_id"`
	Updates  []UpdateEntry `json:"updates,omitempty"`
	Tool     forge.Tool    `json:"tool,omitempty"`
	Text     string        `json:"text,omitempty"` // the command, or the tool's arguments, with secrets masked
	Needs    Needs         `json:"needs"`
	Message  string        `json:"message,omitempty"`
	Votes    []Vote        `json:"votes,omitempty"`
	Created  time.Time     `json:"created"`
	// Expires ends an open request, and then an approved one.
	Expires  time.Time       `json:"expires"`
	ValidFor time.Duration   `json:"valid_for"`
	Details  []review.Detail `json:"details,omitempty"` // only from ShowRequest
	// Differs is only in the notice of a merge whose result is not the one that was decided. It says how.
	Differs string `json:"differs,omitempty"`
}

// Withheld reports whether a request from ShowRequest has come without its commits and diffs.
func (r Request) Withheld() bool { return len(r.Details) < len(r.Updates) }

// Unseen reports whether a request from ShowRequest shows less than all that would land.
func (r Request) Unseen() bool { return r.Withheld() || review.AnyCut(r.Details) }

// Subject names in a few words what is asked for.
func (r Request) Subject() string {
	switch r.Op {
	case grant.Fetch:
		return "a fetch of " + string(r.Repo)
	case OpTool:
		return string(r.Tool) + " on " + string(r.Repo)
	case OpCommand:
		return "a shell command"
	}
	var refs []string
	for _, u := range r.Updates {
		refs = append(refs, string(u.Ref))
	}
	return safetext.List(refs, 3)
}

// Asks is Subject for an approver, with each kind of change.
func (r Request) Asks() string {
	if r.Op != grant.Push && len(r.Updates) == 0 {
		return cmp.Or(string(r.Tool), string(r.Op))
	}
	var changes []string
	for _, u := range r.GravestFirst() {
		changes = append(changes, u.Change.Label()+" "+u.Ref.Short())
	}
	return words(string(r.Tool), safetext.List(changes, 3))
}

// GravestFirst orders the updates so that a shortened list never hides a force or a delete.
func (r Request) GravestFirst() []UpdateEntry {
	return slices.SortedStableFunc(slices.Values(r.Updates), func(a, b UpdateEntry) int {
		return slices.Index(review.Changes, b.Change) - slices.Index(review.Changes, a.Change)
	})
}

// Verb names what the agent does to ask again.
func (r Request) Verb() string { return cmp.Or(string(r.Tool), string(r.Op)) }

// Path returns the request's page in the console. The notice of a merge that needed no request leads to the audit log.
func (r Request) Path() string {
	if r.ID == "" {
		return ConsolePath + "audit"
	}
	return ConsolePath + "requests/" + r.ID
}

// RequestQuery selects requests.
type RequestQuery struct {
	All bool `json:"all,omitempty"` // the latest ended ones too
}

// Ballot approves or denies a request.
type Ballot struct {
	Request string `json:"request"`
	Approve bool   `json:"approve"`
	Comment string `json:"comment,omitempty"`
	// Unseen confirms an approval of a request whose diff is cut, or is kept from the approver.
	Unseen bool `json:"unseen,omitempty"`
}
