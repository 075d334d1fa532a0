// Package forge declares the GitHub tools that agents call over MCP: their names, their
// arguments, and what the issuer asks of the endpoint to carry one out.
package forge

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Tool is a tool's name.
type Tool string

// The tools.
const (
	RepoList     Tool = "repo_list"
	RepoGet      Tool = "repo_get"
	BranchList   Tool = "branch_list"
	FileGet      Tool = "file_get"
	IssueList    Tool = "issue_list"
	IssueGet     Tool = "issue_get"
	IssueCreate  Tool = "issue_create"
	IssueComment Tool = "issue_comment"
	PRList       Tool = "pr_list"
	PRGet        Tool = "pr_get"
	PRCreate     Tool = "pr_create"
	PRComment    Tool = "pr_comment"
	PRMerge      Tool = "pr_merge"
	SearchCode   Tool = "search_code"
	SearchIssues Tool = "search_issues"
	GitFetch     Tool = "git_fetch"
	GitPush      Tool = "git_push"
)

// Spec describes a tool.
type Spec struct {
	Tool        Tool
	Description string
	// Required and Optional name fields of Args as JSON does, with spaces between them.
	Required, Optional string
	Writes             bool
	// ShowsCode makes the rules on fetches apply too.
	ShowsCode bool
}

// Specs describes every tool.
var Specs = []Spec{
	{Tool: RepoList, Description: "List the repositories that you may use.", Optional: "page"},
	{Tool: RepoGet, Description: "Describe a repository, with its default branch.", Required: "repo"},
	{Tool: BranchList, Description: "List a repository's branches.", Required: "repo", Optional: "page"},
	{Tool: FileGet, Description: "Read a text file of up to 1 MB, or list a folder.", Required: "repo", Optional: "path ref", ShowsCode: true},
	{Tool: IssueList, Description: "List issues, newest first.", Required: "repo", Optional: "state page"},
	{Tool: IssueGet, Description: "Read an issue and a page of its comments.", Required: "repo number", Optional: "page"},
	{Tool: IssueCreate, Description: "Open an issue.", Required: "repo title", Optional: "body", Writes: true},
	{Tool: IssueComment, Description: "Comment on an issue.", Required: "repo number body", Writes: true},
	{Tool: PRList, Description: "List pull requests, newest first.", Required: "repo", Optional: "state page"},
	{Tool: PRGet, Description: "Read a pull request and a page of its comments.", Required: "repo number", Optional: "page"},
	{Tool: PRCreate, Description: "Open a pull request for a branch that you have pushed.", Required: "repo head title", Optional: "base body draft", Writes: true},
	{Tool: PRComment, Description: "Comment on a pull request.", Required: "repo number body", Writes: true},
	{Tool: PRMerge, Description: "Merge a pull request. It is decided like a push to its base, and may wait for a person.", Required: "repo number", Optional: "method", Writes: true},
	{Tool: SearchCode, Description: "Search the code of the repositories that you may use.", Required: "query", Optional: "repo owner page", ShowsCode: true},
	{Tool: SearchIssues, Description: "Search issues, or with is:pr pull requests, in the repositories that you may use.", Required: "query", Optional: "repo owner page"},
	{Tool: GitFetch, Description: "Check that you may fetch a repository, and get the git command that does.", Required: "repo"},
	{Tool: GitPush, Description: "Check that you may push to a repository, and get the git command that does.", Required: "repo", Optional: "head", Writes: true},
}

// Spec returns the zero Spec for a name that is no tool's.
func (t Tool) Spec() Spec {
	for _, spec := range Specs {
		if spec.Tool == t {
			return spec
		}
	}
	return Spec{}
}

// Named returns the tools that a word stands for: one tool, or the set "read" or "write".
func Named(word string) (tools []Tool) {
	word = strings.ToLower(word)
	for _, spec := range Specs {
		if word == string(spec.Tool) || word == "read" && !spec.Writes || word == "write" && spec.Writes {
			tools = append(tools, spec.Tool)
		}
	}
	return tools
}

// PageSize is the length of a page of every list.
const PageSize = 50

// Args are the arguments of all tools. Each takes those that its Spec names.
type Args struct {
	Repo     reponame.Name `json:"repo,omitempty" jsonschema:"the repository, as owner/name"`
	Upstream string        `json:"upstream,omitempty" jsonschema:"the forge's host, only where the gateway serves several"`
	Owner    string        `json:"owner,omitempty" jsonschema:"the organisation to search, where you may use several"`
	Number   int           `json:"number,omitempty" jsonschema:"the number of the issue or pull request"`
	Page     int           `json:"page,omitempty" jsonschema:"the page, from 1; next_page in a result names the next"`
	State    string        `json:"state,omitempty" jsonschema:"open (the default), closed or all"`
	Path     string        `json:"path,omitempty" jsonschema:"the path from the repository's root"`
	Ref      string        `json:"ref,omitempty" jsonschema:"a branch, tag or commit; by default the default branch"`
	Head     string        `json:"head,omitempty" jsonschema:"the branch that holds your commits"`
	Base     string        `json:"base,omitempty" jsonschema:"the branch to merge into; by default the default branch"`
	Title    string        `json:"title,omitempty" jsonschema:"one line"`
	Body     string        `json:"body,omitempty" jsonschema:"Markdown"`
	Draft    bool          `json:"draft,omitempty" jsonschema:"open it as a draft"`
	Method   string        `json:"method,omitempty" jsonschema:"merge (the default), squash or rebase"`
	Query    string        `json:"query,omitempty" jsonschema:"GitHub's search syntax"`
}

// Fields returns the names of all arguments that the tool takes.
func (s Spec) Fields() []string { return strings.Fields(s.Required + " " + s.Optional + " upstream") }

// Check refuses arguments that the tool lacks, does not take or cannot use, and brings the rest into normal form.
func (s Spec) Check(a *Args) (err error) {
	var given map[string]json.RawMessage
	if text, err := json.Marshal(a); err != nil || json.Unmarshal(text, &given) != nil {
		return errors.New("the arguments cannot be read")
	}
	for name := range strings.FieldsSeq(s.Required) {
		if given[name] == nil {
			return fmt.Errorf("%s needs the argument %s", s.Tool, name)
		}
	}
	for name := range given {
		if !slices.Contains(s.Fields(), name) {
			return fmt.Errorf("%s takes no argument %s", s.Tool, name)
		}
	}
	a.State, a.Method, a.Path = strings.ToLower(a.State), strings.ToLower(a.Method), strings.Trim(strings.TrimPrefix(a.Path, "./"), "/")
	a.Head, a.Base = strings.TrimPrefix(a.Head, gitwire.BranchPrefix), strings.TrimPrefix(a.Base, gitwire.BranchPrefix)
	for _, name := range []string{a.Head, a.Base, a.Ref} {
		if name != "" && !gitwire.RefName(gitwire.BranchPrefix+name).Valid() {
			return fmt.Errorf("%.200q is not a branch, tag or commit of this repository", name)
		}
	}
	switch {
	case a.Number < 0 || a.Page < 0 || a.Page > 10_000:
		return errors.New("number and page start at 1, and page ends at 10000")
	case !slices.Contains([]string{"", "open", "closed", "all"}, a.State):
		return errors.New("state is open, closed or all")
	case !slices.Contains([]string{"", "merge", "squash", "rebase"}, a.Method):
		return errors.New("method is merge, squash or rebase")
	case a.Path != "" && !fs.ValidPath(a.Path):
		return fmt.Errorf("%.200q is not found: a path starts at the repository's root and has no .. in it", a.Path)
	case len(a.Title) > 1024 || len(a.Query) > 1024 || len(a.Path) > 4096 || len(a.Body) > 60_000:
		return errors.New("an argument is too long: a body holds up to 60,000 bytes, and a title or query 1,024")
	case a.Repo != "":
		a.Repo, err = reponame.Parse(string(a.Repo))
	}
	return err
}

// Page is one page of a list.
type Page[T any] struct {
	Items    []T `json:"items"`
	NextPage int `json:"next_page,omitempty"`
}
