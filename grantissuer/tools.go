package grantissuer

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

func (i *Issuer) listTools(_ context.Context, a agent, _ jsonhttp.None) ([]forge.Tool, error) {
	if err := i.checkStanding(a.Machine); err != nil {
		return nil, err
	}
	return i.InForce().ToolsOf(a.User), nil
}

// toolCall is one call of a tool.
type toolCall struct {
	*calling
	forge.Call
	agent   agent
	origin  string
	subject policy.Subject // of a call that names a repository
	plan    forge.MergePlan
}

func (i *Issuer) callTool(ctx context.Context, a agent, req api.ToolCall) (answer api.Answer, err error) {
	spec := req.Tool.Spec()
	if spec.Tool == "" {
		return answer, refusal.Invalid.Errorf("the gateway has no tool %.50q", req.Tool)
	}
	if err := spec.Check(&req.Args); err != nil {
		return answer, refusal.Invalid.Errorf("%v", err)
	}
	t := &toolCall{calling: i.newCall(a, api.OpTool, req.Asker), Call: forge.Call{Tool: req.Tool, Args: req.Args, User: a.User}, agent: a}
	t.entry.Tool = req.Tool
	if answer.Hold, err = t.decide(ctx); err != nil || answer.Hold != nil {
		return answer, i.recordRefusal(t.entry, t.waited, err)
	}
	if spec.Writes {
		ctx = context.WithoutCancel(ctx) // a caller that leaves must not leave the end unknown
		decision := t.entry.ID
		stop := review.WhileRunning(func(context.Context) error { return i.store.StillRunning(decision) })
		defer stop()
	}
	answer.Result, err = t.run(ctx)
	return answer, err
}

func (t *toolCall) decide(ctx context.Context) (*review.Hold, error) {
	for _, step := range []func(context.Context) error{t.readArgs, t.chooseUpstream, t.applyPolicy} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if t.Tool == forge.PRMerge && t.decision.Effect != api.Deny {
		return t.decideMerge(ctx)
	}
	return t.settle()
}

func (t *toolCall) readArgs(ctx context.Context) error {
	masked := t.Args
	if err := secrets.Mask(ctx, &masked.Title, &masked.Body, &masked.Query, &masked.Path, &masked.Head); err != nil {
		return err
	}
	shown := describeArgs(redact.Strings(masked))
	t.describe(describeArgs(t.Args), shown, shown)
	if t.entry.Repo = t.Args.Repo; masked != t.Args && t.Tool.Spec().Writes {
		return refusal.Denied.Errorf("secret found in the arguments of %s; remove it and call again", t.Tool)
	}
	return t.checkStanding(t.machine)
}

// describeArgs is JSON that people can read, so it leaves < and > as they are.
func describeArgs(args forge.Args) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	args.Repo = ""
	_ = encoder.Encode(args) // strings and numbers cannot fail
	return strings.TrimSuffix(strings.TrimSpace(text.String()), "{}")
}

func (t *toolCall) chooseUpstream(context.Context) error {
	var names []string
	for _, u := range t.Upstreams {
		if t.InForce().HasRoleOn(t.User, u.Name) && (t.Args.Upstream == "" || strings.EqualFold(t.Args.Upstream, u.Name)) {
			names, t.Upstream, t.entry.Upstream, t.origin = append(names, u.Name), u.Name, u.Name, u.Origin
		}
	}
	switch len(names) {
	case 0:
		return refusal.Denied.Errorf("%s holds no role on that upstream; ask an admin", t.User)
	case 1:
		return nil
	}
	return refusal.Invalid.Errorf("your roles are on several upstreams; pass upstream as one of %s", strings.Join(names, ", "))
}

func (t *toolCall) applyPolicy(ctx context.Context) (err error) {
	if t.Args.Repo == "" {
		return t.coverMany(ctx)
	}
	if t.subject, err = t.locate(ctx, t.agent, api.Target{Origin: t.origin, Repo: t.Args.Repo}); err != nil {
		return err
	}
	t.Repos, t.entry.Repo, t.entry.RepoID = []review.Repo{t.subject.Repo}, t.subject.Repo.Name, t.subject.Repo.ID
	t.entry.Role, t.decision = t.InForce().DecideTool(t.subject, t.Tool)
	return nil
}

// coverMany finds what a listing or search may show: the repositories where it is allowed or, with none such, held.
func (t *toolCall) coverMany(ctx context.Context) error {
	listed, err := t.Forge.List(ctx, t.Upstream)
	if err != nil {
		return err
	}
	var held []review.Repo
	var holds policy.Decision
	t.decision = policy.Decision{Ruling: api.Ruling{Effect: api.Deny, Reason: fmt.Sprintf("no role of %s covers %s on any such repository; ask an admin", t.User, t.Tool)}}
	for _, repo := range listed {
		if t.Args.Owner != "" && !strings.EqualFold(t.Args.Owner, repo.Name.Owner()) {
			continue
		}
		role, d := t.InForce().DecideTool(policy.Subject{User: t.User, Upstream: t.Upstream, Repo: repo}, t.Tool)
		switch {
		case d.Effect == api.Allow:
			t.Repos, t.entry.Role, t.decision = append(t.Repos, repo), role, d
		case d.Held():
			held = append(held, repo)
			holds.Join(d)
		case role != "" && t.Repos == nil:
			t.decision = d
		}
	}
	if t.Repos == nil && held != nil {
		t.Repos, t.decision = held, holds
	}
	return nil
}

func (t *toolCall) run(ctx context.Context) (json.RawMessage, error) {
	type command struct {
		Command string `json:"command"`
	}
	url := fmt.Sprintf("%s/%s.git", t.origin, t.subject.Repo.Name)
	switch t.Tool {
	case forge.RepoList:
		return json.Marshal(t.page())
	case forge.GitFetch:
		return json.Marshal(command{"git clone " + url})
	case forge.GitPush:
		refspec := "HEAD"
		if t.Args.Head != "" {
			refspec = "'HEAD:refs/heads/" + strings.ReplaceAll(t.Args.Head, "'", `'\''`) + "'"
		}
		return json.Marshal(command{"git push " + url + " " + refspec})
	case forge.PRMerge:
		return t.merge(ctx)
	}
	result, err := t.Forge.Call(ctx, t.Call)
	if !t.Tool.Spec().Writes {
		return result, err
	}
	outcome := t.outcome()
	outcome.Note = safetext.Cut(redact.Text(string(result)), 300)
	if err != nil {
		outcome.Note = "failed: " + err.Error()
	}
	t.recordOutcome(outcome)
	return result, err
}

func (t *toolCall) page() (page forge.Page[reponame.Name]) {
	number := max(t.Args.Page, 1)
	page.Items = []reponame.Name{}
	for _, repo := range t.Repos[min((number-1)*forge.PageSize, len(t.Repos)):min(number*forge.PageSize, len(t.Repos))] {
		page.Items = append(page.Items, repo.Name)
	}
	if number*forge.PageSize < len(t.Repos) {
		page.NextPage = number + 1
	}
	return page
}

func (t *toolCall) outcome() api.Entry {
	e := t.entry
	e.Decision, e.Merge = e.ID, nil
	e.ID, e.Event, e.Ruling, e.Text = "", api.EventOutcome, api.Ruling{}, ""
	return e
}

// recordOutcome does not fail the call, whose write has happened.
func (t *toolCall) recordOutcome(outcome api.Entry) {
	if err := t.store.Audit(outcome); err != nil {
		t.Log.Error("cannot record the outcome of a tool call", zap.Reflect("outcome", outcome), zap.Error(err))
	}
}
