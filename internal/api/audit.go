package api

import (
	"time"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/reponame"
	"github.com/gitgrant/gitgrant/internal/review"
)

// Event is what an audit record is about.
type Event string

// The events.
const (
	EventGrant    Event = "grant"
	EventRefusal  Event = "refusal"
	EventDecision Event = "decision" // on an inspected push, before anything is forwarded
	EventOutcome  Event = "outcome"
	EventHold     Event = "hold"
	EventApproval Event = "approval"
	EventDenial   Event = "denial"
	EventExpiry   Event = "expiry"
	EventInvite   Event = "invite"
	EventEnroll   Event = "enroll"
	EventRevoke   Event = "revoke"
	EventToken    Event = "token"
	EventPolicy   Event = "policy"
)

// Entry is the content of an audit record.
type Entry struct {
	ID       string        `json:"id,omitempty"`
	Time     time.Time     `json:"time,omitzero"`
	Event    Event         `json:"event"`
	User     string        `json:"user,omitempty"`
	Machine  string        `json:"machine,omitempty"`
	Harness  string        `json:"harness,omitempty"`
	Upstream string        `json:"upstream,omitempty"`
	Repo     reponame.Name `json:"repo,omitempty"`
	RepoID   string        `json:"repo_id,omitempty"`
	Op       grant.Op      `json:"op,omitempty"`
	Role     string        `json:"role,omitempty"`
	Ruling                 // of a fetch, or of a push as a whole
	Updates  []UpdateEntry `json:"updates,omitempty"`
	Grant    *GrantEntry   `json:"grant,omitempty"`
	Request  string        `json:"request,omitempty"`
	By       string        `json:"by,omitempty"` // the approver or admin
	Note     string        `json:"note,omitempty"`
}

// Ruling is what policy said.
type Ruling struct {
	Effect Effect   `json:"effect,omitempty"`
	Rules  []string `json:"rules,omitempty"`
	Reason string   `json:"reason,omitempty"`
	// Reports say what report-only rules would have done.
	Reports []Report `json:"reports,omitempty"`
}

// Report is the effect that a report-only rule would have had.
type Report struct {
	Rule   string `json:"rule"`
	Effect Effect `json:"effect"`
}

// UpdateEntry is one update in a record.
type UpdateEntry struct {
	gitwire.Update
	Change review.Change `json:"change,omitempty"`
	Ruling
	Result review.Result `json:"result,omitempty"`
}

// GrantEntry names the grant that a record is about.
type GrantEntry struct {
	ID       string    `json:"id"`
	Audience string    `json:"audience"`
	Expires  time.Time `json:"expires"`
}

// Record is an Entry in the chain.
type Record struct {
	Seq int64 `json:"seq"`
	Entry
	Hash string `json:"hash"`
}

// AuditQuery selects the last Limit records, or with After the first Limit that follow it.
type AuditQuery struct {
	After *int64        `json:"after,omitempty"`
	Limit int           `json:"limit"`
	User  string        `json:"user,omitempty"`
	Repo  reponame.Name `json:"repo,omitempty"`
}

// Chain is the result of checking the audit chain.
type Chain struct {
	Records int64  `json:"records"`
	Head    string `json:"head"`
	Broken  string `json:"broken,omitempty"`
}
