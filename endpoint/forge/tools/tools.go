// Package tools carries out agents' GitHub tools over the REST API,
// each with a token narrowed to its repositories and its job.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/endpoint/forge/githubapp"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

const timeout = time.Minute

// call is one tool at work.
type call struct {
	forge.Call
	client      *github.Client
	owner, name string // of the first repository
}

// Forge hands out transports that are narrowed to some repositories and permissions.
type Forge interface {
	API(ctx context.Context, upstream string, repos []review.Repo, needs upstream.Permissions) (upstream.API, error)
}

type permissions = upstream.Permissions

type tool struct {
	needs permissions
	run   func(*call, context.Context) (json.RawMessage, error)
}

// returning adapts a tool that has a typed result.
func returning[T any](needs permissions, run func(*call, context.Context) (T, error)) tool {
	return tool{needs, func(c *call, ctx context.Context) (json.RawMessage, error) {
		result, err := run(c, ctx)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}}
}

var (
	read, write = upstream.MayRead, upstream.MayWrite

	tools = map[forge.Tool]tool{
		forge.RepoGet:      returning(permissions{Metadata: read}, (*call).repoGet),
		forge.BranchList:   returning(permissions{Contents: read}, (*call).branchList),
		forge.FileGet:      returning(permissions{Contents: read}, (*call).fileGet),
		forge.IssueList:    returning(permissions{Issues: read}, (*call).issueList),
		forge.IssueGet:     returning(permissions{Issues: read}, (*call).issueGet),
		forge.IssueCreate:  returning(permissions{Issues: write}, (*call).issueCreate),
		forge.IssueComment: returning(permissions{Issues: write}, (*call).issueComment),
		forge.PRList:       returning(permissions{PullRequests: read}, (*call).prList),
		forge.PRGet:        returning(permissions{PullRequests: read}, (*call).prGet),
		forge.PRCreate:     returning(permissions{PullRequests: write, Contents: read}, (*call).prCreate),
		forge.PRComment:    returning(permissions{PullRequests: write}, (*call).prComment),
		forge.SearchCode:   returning(permissions{Contents: read}, (*call).searchCode),
		forge.SearchIssues: returning(permissions{Issues: read, PullRequests: read}, (*call).searchIssues),
	}
)

// with runs a tool's work, and words its failure.
func with[T any](
	ctx context.Context, api Forge, order forge.Call, needs permissions, work func(*call, context.Context) (T, error),
) (result T, err error) {
	if len(order.Repos) == 0 {
		return result, errors.New("the call covers no repository")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c := &call{Call: order}
	c.owner, c.name, _ = strings.Cut(string(order.Repos[0].Name), "/")
	narrowed, err := api.API(ctx, order.Upstream, order.Repos, needs)
	if err != nil {
		return result, explain(order.Tool, err)
	}
	c.client, err = githubapp.NewClient(narrowed)
	if err != nil {
		return result, explain(order.Tool, err)
	}
	result, err = work(c, ctx)
	return result, explain(order.Tool, err)
}

// Call runs a tool other than pr_merge.
func Call(ctx context.Context, api Forge, order forge.Call) (json.RawMessage, error) {
	t, ok := tools[order.Tool]
	if !ok {
		return nil, upstream.Failure("the gateway's endpoint has no tool %s; ask its operator to upgrade it",
			order.Tool)
	}
	return with(ctx, api, order, t.needs, t.run)
}

// explain passes on what GitHub says of the call itself. The rest is the gateway's trouble.
func explain(name forge.Tool, err error) error {
	answer, ok := errors.AsType[*github.ErrorResponse](err)
	switch {
	case err == nil:
		return nil
	case !ok || answer.Response.StatusCode >= http.StatusInternalServerError ||
		strings.HasSuffix(answer.Response.Request.URL.Path, "/access_tokens"):
		return githubapp.Explain("carry out "+string(name), err)
	}
	causes := []string{answer.Message}
	for _, detail := range answer.Errors {
		causes = append(causes, cmp.Or(detail.Message, detail.Field+" is "+detail.Code))
	}
	return mistake("GitHub refused %s (%d %s)", name, answer.Response.StatusCode,
		safetext.Cut(strings.Join(causes, ": "), 500))
}

func mistake(format string, args ...any) error {
	return refusal.Invalid.Errorf(format, args...)
}

func (c *call) paging() github.ListOptions {
	return github.ListOptions{Page: c.Args.Page, PerPage: forge.PageSize}
}

// pageOf converts a page of GitHub's items, and leaves out those for which convert says false.
func pageOf[From, To any](items []From, resp *github.Response, convert func(From) (To, bool)) forge.Page[To] {
	page := forge.Page[To]{Items: []To{}}
	for _, item := range items {
		if converted, keep := convert(item); keep {
			page.Items = append(page.Items, converted)
		}
	}
	if resp != nil {
		page.NextPage = resp.NextPage
	}
	return page
}

// signed names the person first, where no markup of the agent's can hide it.
func (c *call) signed(body string) *string {
	return new(
		strings.TrimSpace(fmt.Sprintf("_Written by an agent acting for `%s`, through gitgrant._\n\n%s", c.User, body)),
	)
}
