package tools

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

type repository struct {
	Name          string `json:"name"`
	Description   string `json:"description,omitempty"`
	DefaultBranch string `json:"default_branch"`
	Private       bool   `json:"private"`
	Archived      bool   `json:"archived,omitempty"`
	URL           string `json:"url"`
}

func (c *call) repoGet(ctx context.Context) (repository, error) {
	r, _, err := c.client.Repositories.Get(ctx, c.owner, c.name)
	return repository{
		r.GetFullName(),
		r.GetDescription(),
		r.GetDefaultBranch(),
		r.GetPrivate(),
		r.GetArchived(),
		r.GetHTMLURL(),
	}, err
}

type branch struct {
	Name      string `json:"name"`
	Commit    string `json:"commit"`
	Protected bool   `json:"protected,omitempty"`
}

func (c *call) branchList(ctx context.Context) (forge.Page[branch], error) {
	branches, resp, err := c.client.Repositories.ListBranches(ctx, c.owner, c.name,
		&github.BranchListOptions{ListOptions: c.paging()})
	return pageOf(branches, resp, func(b *github.Branch) (branch, bool) {
		return branch{b.GetName(), b.GetCommit().GetSHA(), b.GetProtected()}, true
	}), err
}

type file struct {
	Path    string `json:"path"`
	Type    string `json:"type"`
	Size    int    `json:"size,omitempty"`
	Content string `json:"content,omitempty"`
	Target  string `json:"target,omitempty"` // of a symbolic link
	Entries []file `json:"entries,omitempty"`
}

// fileGet copies only named fields: GitHub's download_url holds a token.
func (c *call) fileGet(ctx context.Context) (file, error) {
	found, entries, _, err := c.client.Repositories.GetContents(ctx, c.owner, c.name, c.Args.Path,
		&github.RepositoryContentGetOptions{Ref: c.Args.Ref})
	describe := func(entry *github.RepositoryContent) file {
		return file{Path: entry.GetPath(), Type: entry.GetType(), Size: entry.GetSize(), Target: entry.GetTarget()}
	}
	if found == nil {
		folder := file{Path: c.Args.Path, Type: "dir"}
		for _, entry := range entries {
			folder.Entries = append(folder.Entries, describe(entry))
		}
		return folder, err
	}
	result := describe(found)
	result.Content, err = found.GetContent()
	if err != nil || !utf8.ValidString(result.Content) {
		return file{}, mistake("%s is binary or over 1 MB; read it in a clone", result.Path)
	}
	return result, nil
}

// query narrows a search. The query can widen it again, so each result is checked too.
func (c *call) query() string {
	if len(c.Repos) == 1 {
		return "repo:" + string(c.Repos[0].Name) + " " + c.Args.Query
	}
	return "user:" + c.owner + " " + c.Args.Query
}

func (c *call) covers(name string) bool {
	return slices.ContainsFunc(c.Repos,
		func(repo review.Repo) bool { return strings.EqualFold(string(repo.Name), name) })
}

type codeMatch struct {
	Repo      string   `json:"repo"`
	Path      string   `json:"path"`
	Fragments []string `json:"fragments,omitempty"`
}

func (c *call) searchCode(ctx context.Context) (forge.Page[codeMatch], error) {
	found, resp, err := c.client.Search.Code(ctx, c.query(),
		&github.SearchOptions{TextMatch: true, ListOptions: c.paging()})
	if err != nil {
		return forge.Page[codeMatch]{}, err
	}
	return pageOf(found.CodeResults, resp, func(r *github.CodeResult) (codeMatch, bool) {
		match := codeMatch{Repo: r.GetRepository().GetFullName(), Path: r.GetPath()}
		for _, text := range r.TextMatches {
			match.Fragments = append(match.Fragments, text.GetFragment())
		}
		return match, c.covers(match.Repo)
	}), nil
}

var namesKind = regexp.MustCompile(`(?i)\b(is|type):(issue|pr|pull-request)\b`)

func (c *call) searchIssues(ctx context.Context) (forge.Page[thread], error) {
	query := c.query()
	if !namesKind.MatchString(query) {
		query = "is:issue " + query
	}
	found, resp, err := c.client.Search.Issues(ctx, query, &github.SearchOptions{ListOptions: c.paging()})
	if err != nil {
		return forge.Page[thread]{}, err
	}
	return pageOf(found.Issues, resp, func(issue *github.Issue) (thread, bool) {
		t := ofIssue(issue)
		_, t.Repo, _ = strings.Cut(issue.GetRepositoryURL(), "/repos/")
		return t, c.covers(t.Repo)
	}), nil
}
