package forge

import (
	"context"
	"encoding/json"

	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// Forge is the endpoint as the issuer sees it. It carries out what the issuer has decided and recorded.
type Forge interface {
	review.Catalog
	Witness
	// Call runs a tool other than pr_merge, and returns its result.
	Call(context.Context, Call) (json.RawMessage, error)
	// InspectMerge works out what merging a pull request would do.
	InspectMerge(context.Context, MergeQuery) (Merge, error)
	// Merge merges, unless the pull request's head, its base or the result is no longer the one that was decided.
	Merge(context.Context, MergeOrder) (MergeOutcome, error)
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
