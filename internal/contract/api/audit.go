package api

import (
	"cmp"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Event is what an audit record is about.
type Event string

// The events.
const (
	EventGrant    Event = "grant"
	EventRefusal  Event = "refusal"
	EventDecision Event = "decision" // on an inspected push, a tool call or a command, before it is carried out
	EventOutcome  Event = "outcome"
	EventHold     Event = "hold"
	EventApproval Event = "approval"
	EventDenial   Event = "denial"
	EventExpiry   Event = "expiry"
	EventInvite   Event = "invite"
	EventEnrol    Event = "enroll"
	EventRevoke   Event = "revoke"
	EventToken    Event = "token"
	EventPolicy   Event = "policy"
	EventPerson   Event = "person" // a change of what the identity provider says, or a name that was forgotten
	EventKey      Event = "key"
	EventRestore  Event = "restore"
)

// Events lists every event.
var Events = []Event{
	EventGrant, EventRefusal, EventDecision, EventOutcome, EventHold, EventApproval, EventDenial, EventExpiry,
	EventInvite, EventEnrol, EventRevoke, EventToken, EventPolicy, EventPerson, EventKey, EventRestore,
}

// Disposition is how something that an agent tried was answered.
type Disposition string

// The dispositions.
const (
	Allowed Disposition = "allowed"
	Held    Disposition = "held"
	Refused Disposition = "refused"
)

// Disposition is empty for a record that is no answer, such as the grant that only opens a push.
func (e Entry) Disposition() Disposition {
	switch {
	case e.Event == EventDecision, e.Event == EventGrant && e.Op == grant.Fetch:
		return Allowed
	case e.Event == EventHold:
		return Held
	case e.Event == EventRefusal:
		return Refused
	}
	return ""
}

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
	Tool     forge.Tool    `json:"tool,omitempty"`
	Text     string        `json:"text,omitempty"` // the command, or the tool's arguments, with secrets masked
	Role     string        `json:"role,omitempty"`
	Ruling                 // of a fetch, or of a push as a whole
	Updates  []UpdateEntry `json:"updates,omitempty"`
	Grant    *GrantEntry   `json:"grant,omitempty"`
	Request  string        `json:"request,omitempty"`
	By       string        `json:"by,omitempty"` // the approver or admin
	Note     string        `json:"note,omitempty"`
	// Decision is the id of the decision that an outcome belongs to, where no grant links the two.
	Decision string `json:"decision,omitempty"`
	// Merge is what a decision on pr_merge was for, so that its outcome can be read back.
	Merge *forge.MergePlan `json:"merge,omitempty"`
}

// AwaitsOutcome reports whether the record allows a change upstream, so that an outcome must follow it.
func (e Entry) AwaitsOutcome() bool {
	toolWrites := e.Tool.Spec().Writes && e.Tool != forge.GitPush // which only prints a command
	return e.Event == EventDecision && (e.Op == grant.Push || toolWrites)
}

// Work names what a decision and its outcome are both about: a push's grant, or else the decision itself.
func (e Entry) Work() string {
	if e.Grant != nil {
		return e.Grant.ID
	}
	return cmp.Or(e.Decision, e.ID)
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
	After  *int64        `json:"after,omitempty"`
	Before int64         `json:"before,omitempty"`
	Limit  int           `json:"limit"`
	Since  time.Time     `json:"since,omitzero"`
	Until  time.Time     `json:"until,omitzero"`
	Event  Event         `json:"event,omitempty"`
	User   string        `json:"user,omitempty"`
	Repo   reponame.Name `json:"repo,omitempty"`
	// Floor is where the records of the earlier holders of User end. The issuer sets it, never the caller.
	Floor int64 `json:"-"`
}

// Chain is the result of checking the audit chain.
type Chain struct {
	Records int64  `json:"records"`
	Head    string `json:"head"`
	Pruned  int64  `json:"pruned,omitempty"` // records that retention has removed
	Signed  int64  `json:"signed,omitempty"` // the last record that a checkpoint covers
	Broken  string `json:"broken,omitempty"`
	// Compared counts the remembered checkpoints that the chain was held against. Retention has passed the others.
	Compared int `json:"compared,omitempty"`
	// Checkpoint states the end of a chain that is intact, for the caller to remember.
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
}

// KnownCheckpoints are tokens of checkpoints that were kept outside the store.
type KnownCheckpoints struct {
	// Exported must lie within the chain.
	Exported string `json:"token,omitempty"`
	// Remembered must lie within it too, unless retention has since removed their records.
	Remembered []string `json:"remembered,omitempty"`
}

// Checkpoint is a signed statement of the chain's hash at one record. Seq and Hash repeat what Token says.
type Checkpoint struct {
	Seq   int64  `json:"seq"`
	Hash  string `json:"hash"`
	Token string `json:"token"`
}
