package doors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.uber.org/zap"
	"mvdan.cc/sh/v3/syntax"

	"github.com/gitgrant/gitgrant/grantissuer/gate"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// ListTools returns the tools that the agent's roles bind to any repository.
func (d *Doors) ListTools(_ context.Context, a Agent, _ jsonhttp.None) ([]forge.Tool, error) {
	if err := d.Gate.People.CheckAccess(a.Machine); err != nil {
		return nil, err
	}
	return d.policy().ToolsOf(a.Machine.User), nil
}

// toolCall is one call of a tool.
type toolCall struct {
	doors  *Doors
	call   forge.Call
	origin string
	// plan is the merge that was tried, and describe asks the next trial for an approver's details.
	plan     forge.MergePlan
	describe bool
	result   gate.Result
}

// CallTool decides a call, and carries it out if it is allowed.
func (d *Doors) CallTool(ctx context.Context, a Agent, req api.ToolCall) (api.Answer, error) {
	spec := req.Tool.Spec()
	if spec.Tool == "" {
		return api.Answer{}, refusal.Invalid.Errorf("the gateway has no tool %.50q", req.Tool)
	}
	if err := spec.Check(&req.Args); err != nil {
		return api.Answer{}, refusal.Invalid.Errorf("%v", err)
	}
	t := &toolCall{doors: d, call: forge.Call{Tool: req.Tool, Args: req.Args, User: a.Machine.User}}
	if err := t.decide(ctx, gate.Actor{Machine: a.Machine, Asker: req.Asker}); err != nil || t.result.Hold != nil {
		return api.Answer{Hold: t.result.Hold}, err
	}
	t.call.Repos = t.result.Repos
	if spec.Writes {
		ctx = context.WithoutCancel(ctx) // a caller that leaves must not leave the end unknown
		stop := review.WhileRunning(func(ctx context.Context) error {
			return d.Gate.Store.Read(ctx).StillRunning(t.result.Record.ID)
		})
		defer stop()
	}
	result, err := t.run(ctx)
	return api.Answer{Result: result}, err
}

func (t *toolCall) decide(ctx context.Context, actor gate.Actor) (err error) {
	attempt := gate.Attempt{
		Action: policy.Tool{Tool: t.call.Tool, Args: t.call.Args},
		Repo:   review.Repo{Name: t.call.Args.Repo}, Gather: t.gather,
	}
	t.result, err = t.doors.Gate.Decide(ctx, actor, attempt)
	if err == nil && t.result.NeedsDetails {
		t.describe = true
		t.result, err = t.doors.Gate.Decide(ctx, actor, attempt)
	}
	if err == nil && t.result.NeedsDetails {
		return errors.New("the endpoint has not described the merge")
	}
	return err
}

func (t *toolCall) gather(ctx context.Context, attempt *gate.Attempt) error {
	upstream, err := t.chooseUpstream()
	if err != nil {
		return err
	}
	t.call.Upstream, t.origin, attempt.Upstream = upstream.Name, upstream.Origin, upstream.Name
	action := policy.Tool{Tool: t.call.Tool, Args: t.call.Args}
	if action.Args.Repo == "" {
		action.Among, err = t.doors.Gate.Forge.List(ctx, upstream.Name)
		attempt.Action = action
		return err
	}
	if err := t.doors.locate(ctx, t.call.User, upstream, attempt); err != nil || action.Tool != forge.PRMerge {
		return err
	}
	return t.tryMerge(ctx, action, attempt)
}

func (t *toolCall) chooseUpstream() (Upstream, error) {
	var chosen Upstream
	var names []string
	for _, u := range t.doors.Upstreams {
		named := t.call.Args.Upstream == "" || strings.EqualFold(t.call.Args.Upstream, u.Name)
		if named && t.doors.policy().HasRoleOn(t.call.User, u.Name) {
			chosen = u
			names = append(names, u.Name)
		}
	}
	switch len(names) {
	case 0:
		return chosen, refusal.Denied.Errorf("%s holds no role on that upstream; ask an admin", t.call.User)
	case 1:
		return chosen, nil
	}
	const format = "your roles are on several upstreams; pass upstream as one of %s"
	return chosen, refusal.Invalid.Errorf(format, strings.Join(names, ", "))
}

func (t *toolCall) run(ctx context.Context) (json.RawMessage, error) {
	switch t.call.Tool {
	case forge.RepoList:
		return json.Marshal(pageOf(t.call.Repos, max(t.call.Args.Page, 1)))
	case forge.GitFetch, forge.GitPush:
		return t.gitCommand()
	case forge.PRMerge:
		if t.result.Record.Merge == nil { // a person's roles grew between the two looks at the policy
			return nil, refusal.Conflict.Errorf("the policy changed during the call; try again")
		}
		return t.merge(ctx)
	}
	result, err := t.doors.Gate.Forge.Call(ctx, t.call)
	switch {
	case !t.call.Tool.Spec().Writes:
	case err != nil:
		t.conclude(ctx, gate.Outcome{Note: "failed: " + err.Error()})
	default:
		t.conclude(ctx, gate.Outcome{Note: safetext.Cut(redact.Text(string(result)), 300)})
	}
	return result, err
}

// conclude does not fail the call, whose write has happened.
func (t *toolCall) conclude(ctx context.Context, outcome gate.Outcome) {
	if err := t.doors.Gate.Conclude(ctx, t.result.Record, outcome); err != nil {
		t.doors.Gate.Log.Error("cannot record the outcome of a tool call",
			zap.String("decision", t.result.Record.ID), zap.Reflect("outcome", outcome), zap.Error(err))
	}
}

func (t *toolCall) gitCommand() (json.RawMessage, error) {
	url := fmt.Sprintf("%s/%s.git", t.origin, t.result.For.Repo.Name)
	command := "git clone " + url
	if t.call.Tool == forge.GitPush {
		refspec := "HEAD"
		if head := t.call.Args.Head; head != "" {
			refspec += ":" + gitwire.BranchPrefix + head
		}
		quoted, err := syntax.Quote(refspec, syntax.LangPOSIX)
		if err != nil {
			return nil, refusal.Invalid.Errorf("a shell cannot take the name of that branch; choose another")
		}
		command = "git push " + url + " " + quoted
	}
	return json.Marshal(struct {
		Command string `json:"command"`
	}{command})
}

func pageOf(repos []review.Repo, number int) forge.Page[reponame.Name] {
	page := forge.Page[reponame.Name]{Items: []reponame.Name{}}
	end := number * forge.PageSize
	for _, repo := range repos[min(end-forge.PageSize, len(repos)):min(end, len(repos))] {
		page.Items = append(page.Items, repo.Name)
	}
	if end < len(repos) {
		page.NextPage = number + 1
	}
	return page
}
