// Package gate is the one place where an agent's action is decided, whichever door it came through.
//
// Decide checks that the actor still has access, asks the policy, puts what is held to people, and writes the audit
// record. Using an approval and recording the decision are one change of the store, and the record is on disk before
// the caller hears anything. A failure that is no denial, such as an outage of the upstream, leaves no record, since
// nothing was decided. Afterwards the gate records how the action ended, or reads that back if its replica died.
package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// People says who may do what, as things stand now.
type People interface {
	InForce() *policy.Policy
	// CheckAccess returns a refusal for a machine whose access has ended.
	CheckAccess(api.Machine) error
}

// Gate serves one configuration.
type Gate struct {
	Store     *store.Store
	People    People
	Approvals *approval.Desk
	Forge     forge.Forge
	// PolicyDigest names this configuration's policy.
	PolicyDigest string
	Now          func() time.Time
	Log          *zap.Logger
}

// Actor is a machine at work for its user.
type Actor struct {
	Machine api.Machine
	api.Asker
}

// Attempt is an action with what a door knows of it.
type Attempt struct {
	Action policy.Action
	// Upstream and Repo say where. A command has neither, and a search may have no repository.
	Upstream string
	Repo     review.Repo
	// Gather, where set, completes the attempt with what must be looked up.
	// It runs only for an actor with access, and its denial is recorded like the policy's.
	Gather func(context.Context, *Attempt) error

	// Details describe the updates for an approver. Covers is as in approval.Question.
	Details []review.Detail
	Covers  string

	// These go into the record. Under is the grant that the action came with, and Issues the one that it is to get.
	Note          string
	Merge         *forge.MergePlan
	Under, Issues *api.GrantEntry
}

// Result is the gate's answer. Unless it has a Hold or needs details, it is final and Record is in the chain.
type Result struct {
	policy.Judgement
	Record       api.Entry
	Hold         *review.Hold
	NeedsDetails bool
}

// Pending reports whether the action is not decided yet.
func (r Result) Pending() bool { return r.Hold != nil || r.NeedsDetails }

// Decide returns a refusal where the action is refused as a whole. The refs of a push each have their own answer.
func (g *Gate) Decide(ctx context.Context, actor Actor, attempt Attempt) (Result, error) {
	denial := withoutAccess(g.People.CheckAccess(actor.Machine))
	if denial == nil && attempt.Gather != nil {
		denial = attempt.Gather(ctx, &attempt)
	}
	if denial != nil && refusal.KindOf(denial).Class() != refusal.ClassDenied {
		return Result{}, denial
	}
	d := &deciding{gate: g, actor: actor, attempt: attempt}
	who := policy.UserAtRepo{User: actor.Machine.User, Upstream: attempt.Upstream, Repo: attempt.Repo}
	d.result.Judgement = g.People.InForce().Decide(who, attempt.Action)
	if denial != nil {
		d.result.Overrule(denial.Error())
	}
	if err := d.settle(ctx); err != nil {
		return Result{}, fmt.Errorf("record the decision: %w", err)
	}
	switch r := d.result; {
	case r.Pending() || r.ByRef() || !r.Refused():
		return r, nil
	case denial != nil:
		return r, denial
	case r.Uncovered:
		return r, refusal.Denied.Errorf("%s", r.Reason).With(api.CodeUncovered)
	}
	return d.result, refusal.Denied.Errorf("%s", d.result.Reason)
}

// withoutAccess marks a refusal for want of access, after which the machine may still read what is public.
func withoutAccess(err error) error {
	if refused, ok := refusal.As(err); ok {
		return refused.With(api.CodeUncovered)
	}
	return err
}

// deciding is one attempt on its way to a result.
type deciding struct {
	gate    *Gate
	actor   Actor
	attempt Attempt
	result  Result
}

// record returns the audit record of a judgement, with who asked.
func (d *deciding) record(j *policy.Judgement) api.Entry {
	entry := j.Record()
	entry.Machine, entry.Note, entry.Merge = d.actor.Machine.ID, d.attempt.Note, d.attempt.Merge
	entry.Grant = d.attempt.Under
	if api.ValidHarness(d.actor.Harness) {
		entry.Harness = d.actor.Harness
	}
	return entry
}

// finish returns the record of the final judgement, and keeps it in the result.
func (d *deciding) finish(request string) api.Entry {
	entry := d.record(&d.result.Judgement)
	entry.ID, entry.Request = uuid.NewString(), request
	if d.attempt.Issues != nil && entry.Event == api.EventDecision {
		entry.Event, entry.Grant = api.EventGrant, d.attempt.Issues
	}
	d.result.Record = entry
	return entry
}

// settle records the decision. Where people are involved, their answer and the record are one change.
func (d *deciding) settle(ctx context.Context) error {
	held, terms := d.result.HeldPart()
	if len(terms.Needs) == 0 && d.actor.Waited == "" {
		return d.gate.Store.Audit(ctx, d.finish(""))
	}
	question := approval.Question{
		Record: d.record(&held), Text: held.Text, Terms: terms, PolicyDigest: d.gate.PolicyDigest,
		MachineName: d.actor.Machine.Name, Waited: d.actor.Waited, Covers: d.attempt.Covers, Details: d.attempt.Details,
	}
	return d.gate.Store.Write(ctx, func(tx *store.Tx) error {
		answer, err := d.ask(tx, question)
		d.result.Hold, d.result.NeedsDetails = answer.Hold, answer.NeedsDetails
		if err != nil || d.result.Pending() {
			return err
		}
		d.take(answer, held)
		return tx.Audit(d.finish(answer.Request))
	})
}

// ask checks the machine again, since it may have been revoked, or its user's name freed, in the meantime.
func (d *deciding) ask(tx *store.Tx, question approval.Question) (approval.Answer, error) {
	machine, err := tx.Machine(d.actor.Machine.ID)
	if err != nil {
		return approval.Answer{}, fmt.Errorf("read the machine: %w", err)
	}
	if ended, ok := refusal.As(d.gate.People.CheckAccess(machine)); ok {
		return approval.Answer{Refusal: ended.Message}, nil
	}
	return d.gate.Approvals.Ask(tx, question)
}

// take applies people's answer. Their refusal of a push is only of the refs that they were asked about.
func (d *deciding) take(answer approval.Answer, held policy.Judgement) {
	j := &d.result.Judgement
	switch {
	case answer.Refusal == "":
		j.Approve()
	case j.ByRef():
		refused := gitwire.Report{}
		refused.Refuse(held.OpenRefs(), answer.Refusal)
		refused.Refuse(storedAs(j.OpenRefs(), answer.AlsoRefused), answer.Refusal)
		j.RefuseRefs(refused)
	default:
		j.Refuse(answer.Refusal)
	}
}
