package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// Level is how far one permission goes. The zero value gives nothing.
type Level string

// The levels, by GitHub's names.
const (
	MayRead  Level = "read"
	MayWrite Level = "write"
)

// Permissions say what calls of the API may do with their repositories.
type Permissions struct {
	Metadata, Contents, Issues, PullRequests, Workflows Level
}

// API is a way to call a forge's API without seeing a token.
type API struct {
	URL string // without a final slash
	// Transport authenticates the requests under URL, and refuses any other.
	Transport http.RoundTripper
}

// APICredential is a Credential that can also call the forge's API.
type APICredential interface {
	// Narrow acts on these repositories of one owner and no others; without ids, on all of that owner's.
	Narrow(owner string, ids []int64, permissions Permissions) (API, error)
}

// maxNarrowed is how many repositories GitHub lets one token name.
const maxNarrowed = 500

// API returns a transport whose tokens reach only the given repositories, with only the given permissions.
func (s Set) API(ctx context.Context, upstream string, repos []review.Repo, permissions Permissions) (API, error) {
	// GitHub takes a token that names no repository or no permission for one that may do everything.
	if len(repos) == 0 || permissions == (Permissions{}) {
		return API{}, errors.New("a call of the API needs a repository and a permission")
	}
	u, err := s.named(upstream)
	if err != nil {
		return API{}, err
	}
	credential, ok := u.credential.(APICredential)
	if !ok {
		return API{}, refusal.Invalid.Errorf("the tools need a GitHub App, and %s has a plain token; use git", u.Name)
	}
	listed, err := u.directory.current(ctx)
	if err != nil {
		return API{}, err
	}
	owner := repos[0].Name.Owner()
	var ids []int64
	for _, repo := range repos {
		id, err := strconv.ParseInt(repo.ID, 10, 64)
		if now := listed.byID[repo.ID]; err != nil || now == nil || now.Name != repo.Name {
			return API{}, refusal.NotFound.Errorf("%s no longer lists %s as the repository that was decided; "+
				"call again", u.Name, repo.Name)
		}
		ids = append(ids, id)
		if repo.Name.Owner() != owner {
			return API{}, refusal.Invalid.Errorf("your repositories have several owners, such as %s and %s; "+
				"pass owner or repo", owner, repo.Name.Owner())
		}
	}
	if len(ids) > maxNarrowed {
		others := slices.DeleteFunc(slices.Clone(listed.repos), func(r Repo) bool { return r.Name.Owner() != owner })
		if len(others) > len(ids) {
			return API{}, refusal.Invalid.Errorf(
				"a search covers at most %d repositories, or all of an owner's; pass repo",
				maxNarrowed,
			)
		}
		ids = nil
	}
	return credential.Narrow(owner, ids, permissions)
}
