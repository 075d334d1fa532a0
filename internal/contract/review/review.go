// Package review is where the endpoint and the issuer meet. The endpoint knows the
// repositories and the facts of a push; the issuer decides and records.
package review

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Reviewer is the issuer as the endpoint sees it.
type Reviewer interface {
	// Review decides a push. What it lets through is in the audit chain before it returns.
	Review(context.Context, Submission) (Verdict, error)
	// Await takes a Hold's Watch, and reports whether to go on waiting. It waits up to a second for that to change.
	Await(ctx context.Context, watch string) (bool, error)
	// Record stores how a push ended.
	Record(context.Context, Outcome) error
}

// Submission asks for a verdict.
type Submission struct {
	Grant   *grant.Claims `json:"grant"`
	Facts   *Facts        `json:"facts"`
	Atomic  bool          `json:"atomic,omitempty"`
	Details []Detail      `json:"details,omitempty"` // where a Verdict asked for them
	Waited  string        `json:"waited,omitempty"`  // the request that this push has waited for
	// Repo is what the upstream now lists under the granted name. It is nil where there is nothing.
	Repo *Repo `json:"repo"`
}

// Verdict answers a Submission. Unless it has a Hold or needs details, it is final.
type Verdict struct {
	NeedDetails []gitwire.RefName `json:"need_details,omitempty"`
	Hold        *Hold             `json:"hold,omitempty"`
	Allowed     []gitwire.RefName `json:"allowed,omitempty"`
	Refused     gitwire.Report    `json:"refused,omitempty"`
	Workflows   bool              `json:"workflows,omitempty"` // the token may change workflows
}

// Outcome is how a push ended.
type Outcome struct {
	Grant *grant.Claims `json:"grant"`
	Refs  []RefOutcome  `json:"refs"`
	// The LFS content that went upstream.
	LFSObjects int   `json:"lfs_objects,omitempty"`
	LFSSize    int64 `json:"lfs_size,omitempty"`
}

// Result is the fate of one update.
type Result string

// The results.
const (
	Landed   Result = "landed"   // the upstream says so
	Rejected Result = "rejected" // by the upstream
	Refused  Result = "refused"  // by the gateway; nothing was sent
	Unknown  Result = "unknown"  // sent, but the answer was lost
)

// RefOutcome is how one update ended.
type RefOutcome struct {
	gitwire.Update
	Result Result `json:"result"`
	Reason string `json:"reason,omitempty"`
}

// Catalog is the endpoint as the issuer sees it.
type Catalog interface {
	// Find looks a repository up. It returns nil for one that the upstream does not list.
	Find(context.Context, RepoQuery) (*Repo, error)
	// List returns every repository of an upstream.
	List(ctx context.Context, upstream string) ([]Repo, error)
	// Owners returns the accounts that the upstream's config names, and those that its App is installed on.
	Owners(ctx context.Context, upstream string) ([]string, error)
}

// RepoQuery names a repository.
type RepoQuery struct {
	Upstream string        `json:"upstream"`
	Name     reponame.Name `json:"name"`
}

// Repo is a repository that an upstream lists. Found by a former name, it carries the new one.
type Repo struct {
	ID   string        `json:"id"`
	Name reponame.Name `json:"name"`
	// Properties are the custom properties that only the organisation can set.
	Properties []Property     `json:"properties,omitempty"`
	Workflows  WorkflowAccess `json:"workflows,omitempty"`
}

// WorkflowAccess says whether the gateway's credential can change a repository's workflow files.
type WorkflowAccess string

// A static token is the same for every push, so its access is the upstream's to check. An App's is known.
const (
	WorkflowsUnchecked WorkflowAccess = ""
	WorkflowsGranted   WorkflowAccess = "granted"
	WorkflowsLacking   WorkflowAccess = "lacking"
)

// Property is one value of a custom property.
type Property struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// ParseProperty reads NAME=VALUE.
func ParseProperty(s string) (Property, error) {
	name, value, _ := strings.Cut(s, "=")
	if name == "" || value == "" {
		return Property{}, fmt.Errorf("%q is not a property: write it as NAME=VALUE", s)
	}
	return Property{name, value}, nil
}

func (p Property) String() string { return p.Name + "=" + p.Value }

// Hold is an open request that something waits for.
type Hold struct {
	Request string `json:"request"`
	// Watch names the request and the policy that holds it. A wait ends when either changes.
	Watch   string    `json:"watch"`
	Subject string    `json:"subject"` // the refs, or the repository of a fetch
	Needs   string    `json:"needs"`
	Message string    `json:"message,omitempty"`
	Expires time.Time `json:"expires"`
}
