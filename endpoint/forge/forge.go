// Package forge is the endpoint as the issuer sees it. It lists repositories, carries out allowed tools, tries and
// makes merges, and reads back outcomes that were never reported. It decides nothing.
package forge

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/gitgrant/gitgrant/endpoint/forge/tools"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	contract "github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// Forge is a contract.Forge on the upstreams of this process.
type Forge struct {
	Upstreams    upstream.Set
	Repositories repository.Opener
}

var _ contract.Forge = Forge{}

// Find implements review.Catalog.
func (f Forge) Find(ctx context.Context, q review.RepoQuery) (*review.Repo, error) {
	return f.Upstreams.Find(ctx, q)
}

// List implements review.Catalog.
func (f Forge) List(ctx context.Context, upstream string) ([]review.Repo, error) {
	return f.Upstreams.List(ctx, upstream)
}

// Owners implements review.Catalog.
func (f Forge) Owners(ctx context.Context, upstream string) ([]string, error) {
	return f.Upstreams.Owners(ctx, upstream)
}

// API returns a transport that authenticates calls of the forge's API, for only these repositories and permissions.
func (f Forge) API(
	ctx context.Context, upstream string, repos []review.Repo, permissions upstream.Permissions,
) (upstream.API, error) {
	return f.Upstreams.API(ctx, upstream, repos, permissions)
}

// Call implements contract.Forge.
func (f Forge) Call(ctx context.Context, call contract.Call) (json.RawMessage, error) {
	return tools.Call(ctx, f, call)
}

// open returns the repository of a call that is about one.
func (f Forge) open(ctx context.Context, call contract.Call) (*repository.Repository, error) {
	if len(call.Repos) != 1 {
		return nil, errors.New("a merge or an inquiry covers one repository")
	}
	return f.Repositories.Open(ctx, call.User, call.Upstream, call.Repos[0].Name, call.Repos[0].ID)
}
