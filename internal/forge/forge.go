package forge

import (
	"context"
	"encoding/json"

	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/review"
)

// Forge is the endpoint as the issuer sees it. It carries out what the issuer has decided and recorded.
type Forge interface {
	review.Catalog
	// Call runs a tool other than pr_merge, and returns its result.
	Call(context.Context, Call) (json.RawMessage, error)
	// InspectMerge works out what merging a pull request would do.
	InspectMerge(context.Context, MergeQuery) (Merge, error)
	// Merge merges, unless the pull request's head or base is no longer the one that was decided.
	Merge(context.Context, MergeOrder) (review.RefOutcome, error)
}

// Call is an allowed call of a tool.
type Call struct {
	Tool     Tool   `json:"tool"`
	Args     Args   `json:"args"`
	Upstream string `json:"upstream"`
	// Repos are all that the call may touch or show. Only a search has more than one.
	Repos []review.Repo `json:"repos"`
	User  string        `json:"user"` // whom a write names
}

// MergeQuery asks about a pull request.
type MergeQuery struct {
	Call
	Details bool `json:"details,omitempty"` // also describe it for an approver
}

// Merge is a pull request as a push to its base, from where the two last met to its head.
type Merge struct {
	Facts   review.Facts    `json:"facts"` // of one ref
	Details []review.Detail `json:"details,omitempty"`
}

// MergeOrder is an allowed merge.
type MergeOrder struct {
	Call
	Update    gitwire.Update `json:"update"`
	Workflows bool           `json:"workflows,omitempty"`
}
