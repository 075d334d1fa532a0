package grantissuer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

// entryFor starts the record of something that happened under a grant.
func entryFor(c *grant.Claims, machine api.Machine, event api.Event) api.Entry {
	return api.Entry{
		Event: event, User: machine.User, Machine: machine.ID, Harness: c.Actor.Harness,
		Upstream: c.Upstream, Repo: c.Repo.Value, RepoID: c.Repo.ID, Op: c.Op, Grant: grantEntry(c),
	}
}

// review decides a push. A held push comes back here when its request
// ends, so machine, roles and rules are checked again as they stand then.
func (i *Issuer) review(ctx context.Context, sub review.Submission) (review.Verdict, error) {
	if sub.Grant == nil || sub.Facts == nil {
		return review.Verdict{}, refusal.Invalid.Errorf("a review needs a grant and facts")
	}
	machine, err := i.machineByKey(sub.Grant.Key.Thumbprint)
	if err != nil {
		return review.Verdict{}, err
	}
	r := &reviewing{Issuer: i, Submission: sub, machine: machine, entry: entryFor(sub.Grant, machine, api.EventDecision), refused: gitwire.Report{}}
	r.entry.Text = sub.Facts.SupplyText()
	for _, ref := range sub.Facts.Refs {
		r.updates = append(r.updates, ref.Update)
		r.entry.Updates = append(r.entry.Updates, api.UpdateEntry{Update: ref.Update, Change: ref.Change})
	}
	if err := r.applyPolicy(ctx); err != nil {
		return review.Verdict{}, err
	}
	if err := i.store.Write(r.settle); err != nil {
		return review.Verdict{}, err
	}
	return r.verdict, nil
}

// reviewing is one Submission on its way to a Verdict.
type reviewing struct {
	*Issuer
	review.Submission
	machine   api.Machine
	updates   []gitwire.Update
	decisions map[gitwire.RefName]policy.Decision
	refused   gitwire.Report
	entry     api.Entry
	verdict   review.Verdict
}

func (r *reviewing) applyPolicy(ctx context.Context) error {
	if err := r.checkStanding(r.machine); err != nil {
		r.refused.Refuse(r.updates, err.Error())
		return nil // the refusal is the verdict
	}
	repo, err := r.Forge.Find(ctx, review.RepoQuery{Upstream: r.Grant.Upstream, Name: r.Grant.Repo.Value})
	if err != nil {
		return err
	}
	if repo == nil || repo.ID != r.Grant.Repo.ID {
		r.refused.Refuse(r.updates, fmt.Sprintf("%s is no longer the repository that was granted; push again", r.Grant.Repo.Value))
		return nil
	}
	subject := policy.Subject{User: r.machine.User, Upstream: r.Grant.Upstream, Repo: *repo}
	if r.entry.Role = r.InForce().Role(subject, grant.Push); r.entry.Role == "" {
		r.refused.Refuse(r.updates, r.InForce().NoRole(subject, grant.Push))
		return nil
	}
	rules := r.InForce().ForPush(subject)
	if !rules.Gives(r.Facts) {
		r.refused.Refuse(r.updates, outdatedFacts)
		return nil
	}
	r.decisions = map[gitwire.RefName]policy.Decision{}
	for n, ref := range r.Facts.Refs {
		decision := rules.Decide(r.Facts, ref)
		r.decisions[ref.Ref], r.entry.Updates[n].Ruling = decision, decision.Ruling
		if decision.Effect == api.Deny {
			r.refused[ref.Ref] = decision.Reason
		}
	}
	// One token serves the whole push, so no ref may ride on another's permission.
	if r.needsWorkflows() && repo.Workflows != review.WorkflowsUnchecked {
		for ref, decision := range r.decisions {
			if path := decision.UnnamedWorkflow; path != "" && r.refused[ref] == "" {
				r.refused[ref] = policy.RefuseUnnamedWorkflow(path)
			}
		}
	}
	return nil
}

func (r *reviewing) needsWorkflows() bool {
	for ref, decision := range r.decisions {
		if decision.Workflows && r.refused[ref] == "" {
			return true
		}
	}
	return false
}

func (r *reviewing) refuseIfAtomic() {
	if r.Atomic && len(r.refused) > 0 {
		r.refused.Refuse(r.updates, review.RefuseAtomic)
	}
}

// settle uses the approval, if one is needed, and records the verdict in one change.
func (r *reviewing) settle(tx *store.Tx) error {
	r.refuseIfAtomic()
	if waiting, err := r.askAboutHeld(tx); waiting || err != nil {
		return err
	}
	r.refuseIfAtomic()
	r.verdict.Refused, r.verdict.Workflows = r.refused, r.needsWorkflows()
	for n, u := range r.updates {
		if r.refused[u.Ref] == "" {
			r.verdict.Allowed, r.entry.Updates[n].Effect = append(r.verdict.Allowed, u.Ref), api.Allow
		}
	}
	if markRefused(r.entry.Updates, r.refused); len(r.verdict.Allowed) == 0 {
		r.entry.Event = api.EventRefusal
	}
	return tx.Audit(r.entry)
}

// askAboutHeld puts all held refs in one request, and reports whether the verdict must wait.
func (r *reviewing) askAboutHeld(tx *store.Tx) (waiting bool, _ error) {
	q := question{entry: r.entry, machine: r.machine, waited: r.Waited, details: r.Details}
	q.entry.Updates = nil
	q.content, q.shown = r.entry.Text, r.entry.Text // so that an approval covers only this LFS content
	var held []policy.Decision
	var refs []gitwire.RefName
	for _, entry := range r.entry.Updates {
		if decision := r.decisions[entry.Ref]; decision.Held() && r.refused[entry.Ref] == "" {
			held = append(held, decision)
			refs = append(refs, entry.Ref)
			q.entry.Updates = append(q.entry.Updates, entry)
		}
	}
	if held == nil && r.Waited == "" {
		return false, nil
	}
	q.terms = policy.TermsOf(held...)
	s, err := r.ask(tx, q)
	if errors.Is(err, errNeedDetails) {
		r.verdict.NeedDetails = refs
		return true, nil
	}
	r.entry.Request, r.verdict.Hold = s.request, s.hold
	if s.refusal != "" {
		r.refused.Refuse(q.updates(), s.refusal)
		r.refused.Refuse(storedAs(r.updates, s.refused), s.refusal)
	}
	return s.hold != nil, err
}

// storedAs returns the updates that a stored request is for. A name may be masked there, and then the ids must agree.
func storedAs(updates []gitwire.Update, stored []api.UpdateEntry) (found []gitwire.Update) {
	named := map[gitwire.RefName]bool{}
	var masked []api.UpdateEntry
	for _, entry := range stored {
		named[entry.Ref] = true
		if !entry.Ref.Valid() {
			masked = append(masked, entry)
		}
	}
	for _, u := range updates {
		standsFor := func(entry api.UpdateEntry) bool {
			return entry.Old == u.Old && entry.New == u.New && redact.MayStandFor(string(entry.Ref), string(u.Ref))
		}
		if named[u.Ref] || slices.ContainsFunc(masked, standsFor) {
			found = append(found, u)
		}
	}
	return found
}

func (i *Issuer) record(outcome review.Outcome) error {
	if outcome.Grant == nil {
		return refusal.Invalid.Errorf("an outcome needs a grant")
	}
	machine, err := i.machineByKey(outcome.Grant.Key.Thumbprint)
	if err != nil {
		return err
	}
	entry := entryFor(outcome.Grant, machine, api.EventOutcome)
	if outcome.LFSObjects > 0 {
		entry.Note = fmt.Sprintf("uploaded %d LFS objects of %d bytes", outcome.LFSObjects, outcome.LFSSize)
	}
	for _, ref := range outcome.Refs {
		entry.Updates = append(entry.Updates, api.UpdateEntry{Update: ref.Update, Result: ref.Result, Ruling: api.Ruling{Reason: ref.Reason}})
	}
	return i.store.Audit(entry)
}
