package upstream

import (
	"context"
	"slices"
	"strconv"

	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// API is a Credential that can also call GitHub's REST API.
type API interface {
	// Client acts on these repositories of one owner and no others; without ids, on all of that owner's.
	Client(owner string, ids []int64, permissions *github.InstallationPermissions) (*github.Client, error)
}

// maxNarrowed is how many repositories GitHub lets one token name.
const maxNarrowed = 500

// GitHub returns a client whose tokens reach only the given repositories, with only the given permissions.
func (s Set) GitHub(ctx context.Context, upstream string, repos []review.Repo, permissions *github.InstallationPermissions) (*github.Client, error) {
	u, err := s.named(upstream)
	if err != nil {
		return nil, err
	}
	credential, ok := u.credential.(API)
	if !ok {
		return nil, refusal.Invalid.Errorf("the tools need a GitHub App, and %s has a plain token; use git", u.Name)
	}
	listed, err := u.directory.current(ctx)
	if err != nil {
		return nil, err
	}
	owner := repos[0].Name.Owner()
	var ids []int64
	for _, repo := range repos {
		id, err := strconv.ParseInt(repo.ID, 10, 64)
		if now := listed.byID[repo.ID]; err != nil || now == nil || now.Name != repo.Name {
			return nil, refusal.NotFound.Errorf("%s no longer lists %s as the repository that was decided; call again", u.Name, repo.Name)
		}
		if ids = append(ids, id); repo.Name.Owner() != owner {
			return nil, refusal.Invalid.Errorf("your repositories have several owners, such as %s and %s; pass owner or repo", owner, repo.Name.Owner())
		}
	}
	if len(ids) > maxNarrowed {
		others := slices.DeleteFunc(slices.Clone(listed.repos), func(r Repo) bool { return r.Name.Owner() != owner })
		if len(others) > len(ids) {
			return nil, refusal.Invalid.Errorf("a search covers at most %d repositories, or all of an owner's; pass repo", maxNarrowed)
		}
		ids = nil
	}
	return credential.Client(owner, ids, permissions)
}
