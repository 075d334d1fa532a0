package grantissuer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
)

// grant answers a request for a grant. Whatever the answer, its record is on disk first.
func (i *Issuer) grant(ctx context.Context, a agent, req api.GrantRequest) (api.GrantAnswer, error) {
	if err := gitwire.CheckUpdates(req.Updates); err != nil {
		return api.GrantAnswer{}, refusal.Invalid.Errorf("%v", err)
	}
	if req.Op != grant.Push && (req.Op != grant.Fetch || len(req.Updates) > 0) {
		return api.GrantAnswer{}, refusal.Invalid.Errorf("a grant is for a fetch or a push, and only a push has updates")
	}
	g := &granting{Issuer: i, agent: a, request: req, entry: a.entry(req.Op, req.Asker)}
	if err := g.decide(ctx); err != nil {
		return api.GrantAnswer{}, i.recordRefusal(g.entry, req.Waited, err)
	}
	return g.answer, nil
}

// entry starts the record of what an agent asks for.
func (a agent) entry(op grant.Op, asker api.Asker) api.Entry {
	entry := api.Entry{ID: uuid.NewString(), User: a.User, Machine: a.ID, Op: op}
	if api.ValidHarness(asker.Harness) {
		entry.Harness = asker.Harness
	}
	return entry
}

// recordRefusal returns err, once it is in the audit chain if it is a refusal.
// What policy now forbids needs no approver, so the request that it has waited for ends.
func (i *Issuer) recordRefusal(entry api.Entry, waited string, err error) error {
	worded, ok := refusal.As(err)
	if !ok {
		return err
	}
	entry.Event, entry.Effect, entry.Reason, entry.Grant = api.EventRefusal, api.Deny, worded.Message, nil
	auditErr := i.store.Write(func(tx *store.Tx) error {
		request, err := waitedFor(tx, waited, entry)
		if err == nil && worded.Kind == refusal.Denied {
			err = supersede(tx, request)
		}
		if err != nil {
			return err
		}
		return tx.Audit(entry)
	})
	return cmp.Or(auditErr, err)
}

// granting is one request for a grant on its way to an answer.
type granting struct {
	*Issuer
	agent   agent
	request api.GrantRequest
	subject policy.Subject
	entry   api.Entry
	answer  api.GrantAnswer
}

func (g *granting) decide(ctx context.Context) (err error) {
	for _, u := range g.request.Updates {
		g.entry.Updates = append(g.entry.Updates, api.UpdateEntry{Update: u})
	}
	g.subject, err = g.locate(ctx, g.agent, g.request.Target)
	g.entry.Upstream, g.entry.Repo, g.entry.RepoID = g.subject.Upstream, g.subject.Repo.Name, g.subject.Repo.ID
	if revoked := g.checkStanding(g.agent.Machine); revoked != nil {
		return uncovered(revoked)
	}
	if err != nil {
		return err
	}
	if g.entry.Role = g.InForce().Role(g.subject, g.request.Op); g.entry.Role == "" {
		return uncovered(refusal.Denied.Errorf("%s", g.InForce().NoRole(g.subject, g.request.Op)))
	}
	switch {
	case g.request.Op == grant.Fetch:
		return g.decideFetch()
	case len(g.request.Updates) > 0:
		return g.screenUpdates()
	}
	return g.issue("")
}

func (g *granting) decideFetch() error {
	decision := g.InForce().DecideFetch(g.subject)
	if g.entry.Ruling = decision.Ruling; g.request.LFS {
		g.entry.Note = "LFS download"
	}
	if decision.Effect == api.Deny {
		return refusal.Denied.Errorf("%s", decision.Reason)
	}
	if decision.Held() || g.request.Waited != "" {
		var s standing
		err := g.store.Write(func(tx *store.Tx) (err error) {
			s, err = g.ask(tx, question{entry: g.entry, machine: g.agent.Machine, terms: policy.TermsOf(decision), waited: g.request.Waited})
			return err
		})
		g.entry.Request, g.answer.Hold = s.request, s.hold
		if err != nil || s.hold != nil {
			return err
		}
		if s.refusal != "" {
			return refusal.Denied.Errorf("%s", s.refusal)
		}
		g.entry.Effect = api.Allow
	}
	return g.issue("")
}

// screenUpdates refuses what no content could make acceptable, and grants the rest a review.
func (g *granting) screenUpdates() error {
	updates, rules := g.request.Updates, g.InForce().ForPush(g.subject)
	refused := review.AlwaysRefused(updates, g.request.HasOptions, g.request.Signed)
	for n, u := range updates {
		if refused[u.Ref] != "" {
			continue
		}
		decision := rules.Screen(u)
		if g.entry.Updates[n].Ruling = decision.Ruling; decision.Effect == api.Deny {
			refused[u.Ref] = decision.Reason
		}
	}
	if g.request.Atomic && len(refused) > 0 {
		refused.Refuse(updates, review.RefuseAtomic)
	}
	markRefused(g.entry.Updates, refused)
	g.answer.Refused = refused
	if open := refused.Open(updates); len(open) > 0 {
		return g.issue(grant.Digest(open))
	}
	g.entry.Event = api.EventRefusal
	return g.store.Audit(g.entry)
}

func markRefused(entries []api.UpdateEntry, refused gitwire.Report) {
	for n := range entries {
		if reason := refused[entries[n].Ref]; reason != "" {
			entries[n].Effect, entries[n].Reason = api.Deny, reason
		}
	}
}

func (g *granting) issue(updates string) error {
	now, repo, kind := time.Now(), g.subject.Repo, "agent"
	if g.agent.Workload != "" {
		kind = "service"
	}
	claims := &grant.Claims{
		Issuer: g.URL, Audience: g.EndpointURL, User: g.agent.User, Upstream: g.subject.Upstream,
		Actor:    grant.Actor{Session: g.agent.session, Kind: kind, Harness: g.entry.Harness},
		IssuedAt: now.Unix(), Expires: now.Add(grant.Lifetime).Unix(), ID: uuid.NewString(),
		Key:  grant.Confirmation{Thumbprint: g.agent.thumbprint},
		Repo: grant.Object{Type: "repo", Value: repo.Name, ID: repo.ID},
		Op:   g.request.Op, Updates: updates, Decision: g.entry.ID, Approval: g.entry.Request,
	}
	token, err := g.signer().Sign(grant.Type, claims)
	if err != nil {
		return err
	}
	g.entry.Event, g.entry.Grant = api.EventGrant, grantEntry(claims)
	if err := g.store.Audit(g.entry); err != nil {
		return err
	}
	g.answer.Grant, g.answer.RepoID = token, repo.ID
	g.answer.RepoURL = fmt.Sprintf("%s/git/%s.git", g.EndpointURL, repo.Name)
	return nil
}

func grantEntry(c *grant.Claims) *api.GrantEntry {
	return &api.GrantEntry{ID: c.ID, Audience: c.Audience, Expires: time.Unix(c.Expires, 0).UTC()}
}

func (i *Issuer) awaitForAgent(ctx context.Context, a agent, request string) (bool, error) {
	if err := i.checkStanding(a.Machine); err != nil {
		return false, err
	}
	return i.await(ctx, request)
}
