package tools

import (
	"context"

	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
)

// thread is an issue or a pull request. A list leaves out its body and comments.
type thread struct {
	Repo       string              `json:"repo,omitempty"`
	Number     int                 `json:"number"`
	Title      string              `json:"title"`
	State      string              `json:"state"`
	Author     string              `json:"author"`
	URL        string              `json:"url"`
	Head       string              `json:"head,omitempty"`
	HeadCommit string              `json:"head_commit,omitempty"`
	Base       string              `json:"base,omitempty"`
	Draft      bool                `json:"draft,omitempty"`
	Merged     bool                `json:"merged,omitempty"`
	Body       string              `json:"body,omitempty"`
	Comments   forge.Page[comment] `json:"comments,omitzero"`

	headOwner string
}

type comment struct {
	Author string `json:"author"`
	Body   string `json:"body,omitempty"`
	URL    string `json:"url"`
}

func ofIssue(i *github.Issue) thread {
	return thread{
		Number: i.GetNumber(),
		Title:  i.GetTitle(),
		State:  i.GetState(),
		Author: i.GetUser().GetLogin(),
		URL:    i.GetHTMLURL(),
	}
}

func ofPull(p *github.PullRequest) thread {
	return thread{
		Number:     p.GetNumber(),
		Title:      p.GetTitle(),
		State:      p.GetState(),
		Author:     p.GetUser().GetLogin(),
		URL:        p.GetHTMLURL(),
		Head:       p.GetHead().GetRef(),
		HeadCommit: p.GetHead().GetSHA(),
		Base:       p.GetBase().GetRef(),
		Draft:      p.GetDraft(),
		Merged:     !p.GetMergedAt().IsZero(),
		headOwner:  p.GetHead().GetUser().GetLogin(),
	}
}

func (c *call) issueList(ctx context.Context) (forge.Page[thread], error) {
	issues, resp, err := c.client.Issues.ListByRepo(ctx, c.owner, c.name,
		&github.IssueListByRepoOptions{State: c.Args.State, ListOptions: c.paging()})
	return pageOf(issues, resp, func(i *github.Issue) (thread, bool) { return ofIssue(i), !i.IsPullRequest() }), err
}

func (c *call) prList(ctx context.Context) (forge.Page[thread], error) {
	pulls, resp, err := c.client.PullRequests.List(ctx, c.owner, c.name,
		&github.PullRequestListOptions{State: c.Args.State, ListOptions: c.paging()})
	return pageOf(pulls, resp, func(p *github.PullRequest) (thread, bool) { return ofPull(p), true }), err
}

// issue refuses a pull request, which GitHub also serves as an issue, and which other tools and roles are for.
func (c *call) issue(ctx context.Context) (thread, error) {
	issue, _, err := c.client.Issues.Get(ctx, c.owner, c.name, c.Args.Number)
	if err == nil && issue.IsPullRequest() {
		err = mistake("#%d is a pull request; use the pr_ tools", c.Args.Number)
	}
	t := ofIssue(issue)
	t.Body = issue.GetBody()
	return t, err
}

func (c *call) pull(ctx context.Context) (thread, error) {
	pull, _, err := c.client.PullRequests.Get(ctx, c.owner, c.name, c.Args.Number)
	t := ofPull(pull)
	t.Body = pull.GetBody()
	return t, err
}

func (c *call) issueGet(ctx context.Context) (thread, error) { return c.withComments(ctx, c.issue) }
func (c *call) prGet(ctx context.Context) (thread, error)    { return c.withComments(ctx, c.pull) }

func (c *call) withComments(ctx context.Context, get func(context.Context) (thread, error)) (thread, error) {
	t, err := get(ctx)
	if err != nil {
		return t, err
	}
	comments, resp, err := c.client.Issues.ListComments(ctx, c.owner, c.name, c.Args.Number,
		&github.IssueListCommentsOptions{ListOptions: c.paging()})
	t.Comments = pageOf(comments, resp, func(each *github.IssueComment) (comment, bool) {
		return comment{each.GetUser().GetLogin(), each.GetBody(), each.GetHTMLURL()}, true
	})
	return t, err
}

func (c *call) issueComment(ctx context.Context) (comment, error) { return c.commentOn(ctx, c.issue) }
func (c *call) prComment(ctx context.Context) (comment, error)    { return c.commentOn(ctx, c.pull) }

func (c *call) commentOn(ctx context.Context, get func(context.Context) (thread, error)) (comment, error) {
	if _, err := get(ctx); err != nil {
		return comment{}, err
	}
	made, _, err := c.client.Issues.CreateComment(ctx, c.owner, c.name, c.Args.Number,
		github.IssueCommentRequest{Body: *c.signed(c.Args.Body)})
	return comment{Author: made.GetUser().GetLogin(), URL: made.GetHTMLURL()}, err
}

func (c *call) issueCreate(ctx context.Context) (thread, error) {
	made, _, err := c.client.Issues.Create(ctx, c.owner, c.name,
		github.CreateIssueRequest{Title: c.Args.Title, Body: c.signed(c.Args.Body)})
	return ofIssue(made), err
}

func (c *call) prCreate(ctx context.Context) (thread, error) {
	base := c.Args.Base
	if base == "" {
		repo, err := c.repoGet(ctx)
		base = repo.DefaultBranch
		if err != nil {
			return thread{}, err
		}
	}
	made, _, err := c.client.PullRequests.Create(ctx, c.owner, c.name, github.CreatePullRequest{
		Title: &c.Args.Title, Head: c.Args.Head, Base: base, Body: c.signed(c.Args.Body), Draft: &c.Args.Draft,
	})
	return ofPull(made), err
}
