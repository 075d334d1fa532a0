package policy

import (
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// maxRecordedText bounds a command or a tool's arguments in an audit record. A request holds them whole.
const maxRecordedText = 4 << 10

// Judgement is all that policy says of an action.
type Judgement struct {
	For  UserAtRepo
	Op   grant.Op
	Tool forge.Tool
	Text Text
	// Role is the one that covers the action. Uncovered is set where a fetch or a push has none.
	Role      string
	Uncovered bool
	// Decision is on the action as a whole. It is empty for a push, whose refs pass or fail each by itself.
	Decision
	Refs []RefDecision
	// Repos are all that a tool may touch or show.
	Repos []review.Repo

	byRef, atomic bool
}

// Text is a command, a tool's arguments or a list of LFS objects, in the three forms that are needed.
type Text struct {
	Exact    string // which an approval covers
	Shown    string // to an approver, with secrets masked
	Recorded string // in the audit chain
}

// RefDecision is what policy says of one update.
type RefDecision struct {
	gitwire.Update
	Change review.Change
	Decision
}

func (j *Judgement) needRole(p *Policy, s UserAtRepo, op grant.Op) (covered bool) {
	j.Role = p.Role(s, op)
	j.Uncovered = j.Role == ""
	if j.Uncovered {
		j.Refuse(p.NoRole(s, op))
	}
	return !j.Uncovered
}

func (j *Judgement) listRefs(facts *review.Facts) {
	for _, ref := range facts.Refs {
		j.Refs = append(j.Refs, RefDecision{Update: ref.Update, Change: ref.Change})
	}
}

func (j *Judgement) decideRefs(rules PushPolicy, facts *review.Facts) {
	if !rules.Gives(facts) { // a reload has just taken an exemption away
		j.Refuse("the policy changed during the inspection; try again")
		return
	}
	for n, ref := range facts.Refs {
		if ref.Ref.IsBranchOrTag() {
			j.Refs[n].Decision = rules.Decide(facts, ref)
		} else {
			j.Refs[n].refuse(review.RefuseNamespace)
		}
	}
	// One token serves the whole push, so no ref may ride on another's permission.
	riding := gitwire.Report{}
	if j.NeedsWorkflows() && rules.who.Repo.Workflows != review.WorkflowsUnchecked {
		for _, ref := range j.Refs {
			if ref.unnamedWorkflow != "" {
				riding[ref.Ref] = refuseUnnamedWorkflow(ref.unnamedWorkflow)
			}
		}
	}
	j.RefuseRefs(riding)
}

// Refuse refuses all of the action that is not refused yet.
func (j *Judgement) Refuse(reason string) {
	if !j.byRef {
		j.refuse(reason)
		return
	}
	for n := range j.Refs {
		j.Refs[n].refuse(reason)
	}
}

// Overrule refuses all of the action for a reason that comes before the policy's own.
func (j *Judgement) Overrule(reason string) {
	j.Decision = Decision{}
	for n := range j.Refs {
		j.Refs[n].Decision = Decision{}
	}
	j.Refuse(reason)
}

// RefuseRefs refuses some refs. Once one ref of an atomic push is refused, all are.
func (j *Judgement) RefuseRefs(reasons gitwire.Report) {
	for n, ref := range j.Refs {
		if reason := reasons[ref.Ref]; reason != "" {
			j.Refs[n].refuse(reason)
		}
	}
	if j.atomic && len(j.RefusedRefs()) > 0 {
		j.Refuse(review.RefuseAtomic)
	}
}

// Approve lets through what was held.
func (j *Judgement) Approve() {
	if j.Held() {
		j.Effect = api.Allow
	}
	for n, ref := range j.Refs {
		if ref.Held() {
			j.Refs[n].Effect = api.Allow
		}
	}
}

// ByRef reports whether the action's refs pass or fail each by itself.
func (j *Judgement) ByRef() bool { return j.byRef }

// Refused reports whether nothing of the action may go on.
func (j *Judgement) Refused() bool {
	return j.Effect == api.Deny || j.byRef && len(j.OpenRefs()) == 0
}

// RefusedRefs returns the reason for each ref that is refused.
func (j *Judgement) RefusedRefs() gitwire.Report {
	refused := gitwire.Report{}
	for _, ref := range j.Refs {
		if ref.Effect == api.Deny {
			refused[ref.Ref] = ref.Reason
		}
	}
	return refused
}

// OpenRefs returns the updates that are not refused.
func (j *Judgement) OpenRefs() (open []gitwire.Update) {
	for _, ref := range j.Refs {
		if ref.Effect != api.Deny {
			open = append(open, ref.Update)
		}
	}
	return open
}

// NeedsWorkflows reports whether what is not refused may use GitHub's workflows permission.
func (j *Judgement) NeedsWorkflows() bool {
	return slices.ContainsFunc(j.Refs, func(ref RefDecision) bool { return ref.workflows && ref.Effect != api.Deny })
}

// HeldPart returns the part of the action that one request must cover, and that request's terms.
// Of a push that is its held refs. The terms have no needs where nothing is held.
func (j *Judgement) HeldPart() (Judgement, Terms) {
	if !j.byRef {
		return *j, termsOf(j.Decision)
	}
	part := *j
	part.Refs = slices.DeleteFunc(slices.Clone(j.Refs), func(ref RefDecision) bool { return !ref.Held() })
	var decisions []Decision
	for _, ref := range part.Refs {
		decisions = append(decisions, ref.Decision)
	}
	return part, termsOf(decisions...)
}

// Record returns the judgement as an audit record, less its id and who asked.
func (j *Judgement) Record() api.Entry {
	entry := api.Entry{
		Event: api.EventDecision, User: j.For.User,
		Upstream: j.For.Upstream, Repo: j.For.Repo.Name, RepoID: j.For.Repo.ID,
		Op: j.Op, Tool: j.Tool, Text: safetext.Cut(j.Text.Recorded, maxRecordedText), Role: j.Role, Ruling: j.Ruling,
	}
	for _, ref := range j.Refs {
		update := api.UpdateEntry{Update: ref.Update, Change: ref.Change, Ruling: ref.Ruling}
		entry.Updates = append(entry.Updates, update)
	}
	switch {
	case j.Refused():
		entry.Event = api.EventRefusal
	case j.Held() || slices.ContainsFunc(j.Refs, RefDecision.Held):
		entry.Event = api.EventHold
	}
	return entry
}
