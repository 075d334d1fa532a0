package grantissuer

import (
	"context"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// maxRecordedText bounds a command or a tool's arguments in an audit record. A request holds them whole.
const maxRecordedText = 4 << 10

// calling is a tool call or a shell command on its way to an answer.
type calling struct {
	*Issuer
	question
	decision policy.Decision
}

func (i *Issuer) newCall(a agent, op grant.Op, asker api.Asker) *calling {
	return &calling{Issuer: i, question: question{entry: a.entry(op, asker), machine: a.Machine, waited: asker.Waited}}
}

// describe takes a recorded text that is masked already, since cutting it could leave half a secret.
func (c *calling) describe(content, shown, recorded string) {
	c.content, c.shown, c.entry.Text = content, shown, safetext.Cut(recorded, maxRecordedText)
}

// settle turns the decision into a refusal, a hold, or leave to go on, which is then in the audit chain.
func (c *calling) settle() (*review.Hold, error) {
	if c.entry.Ruling, c.entry.Event = c.decision.Ruling, api.EventDecision; c.decision.Effect == api.Deny {
		return nil, refusal.Denied.Errorf("%s", c.decision.Reason)
	}
	if !c.decision.Held() && c.waited == "" {
		return nil, c.store.Audit(c.entry)
	}
	var s standing
	c.terms = policy.TermsOf(c.decision)
	err := c.store.Write(func(tx *store.Tx) (err error) {
		if s, err = c.ask(tx, c.question); err != nil || s.hold != nil || s.refusal != "" {
			return err
		}
		c.entry.Request, c.entry.Effect, c.entry.Updates = s.request, api.Allow, slices.Clone(c.entry.Updates)
		for n := range c.entry.Updates {
			c.entry.Updates[n].Effect = api.Allow
		}
		return tx.Audit(c.entry)
	})
	if c.entry.Request = s.request; err == nil && s.refusal != "" {
		err = refusal.Denied.Errorf("%s", s.refusal)
	}
	return s.hold, err
}

func (i *Issuer) gateCommand(_ context.Context, a agent, command api.Command) (answer api.Answer, err error) {
	c, decided := i.newCall(a, api.OpCommand, command.Asker), i.InForce().DecideCommand(a.User, command.Text)
	c.describe(command.Text, decided.Shown, decided.Recorded)
	err = i.checkStanding(a.Machine)
	if err == nil && !i.InForce().HasUser(a.User) {
		err = refusal.Denied.Errorf("the policy no longer has the user %s; ask an admin", a.User)
	}
	if err == nil {
		c.decision = decided.Decision
		answer.Hold, err = c.settle()
	}
	return answer, i.recordRefusal(c.entry, c.waited, err)
}
