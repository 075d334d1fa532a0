// Package report tells admins what the policy in force means for the upstreams' real repositories.
package report

import (
	"context"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/identity"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Catalog knows the upstreams' repositories.
type Catalog interface {
	Find(context.Context, review.RepoQuery) (*review.Repo, error)
	List(ctx context.Context, upstream string) ([]review.Repo, error)
}

// People says who has which roles now.
type People interface {
	InForce() *policy.Policy
	CheckUser(name string) error
}

// Reporter answers for one configuration.
type Reporter struct {
	Upstreams []string // their names
	Catalog   Catalog
	People    People
}

// ListRepos lists every repository; given a user, those that the user's roles cover.
func (r *Reporter) ListRepos(ctx context.Context, _ identity.Caller, user string) ([]api.RepoAccess, error) {
	user = policy.Fold(user)
	if user != "" {
		if err := r.People.CheckUser(user); err != nil {
			return nil, err
		}
	}
	list := []api.RepoAccess{}
	for _, upstream := range r.Upstreams {
		repos, err := r.Catalog.List(ctx, upstream)
		if err != nil {
			return nil, err
		}
		for _, repo := range repos {
			s := policy.UserAtRepo{User: user, Upstream: upstream, Repo: repo}
			if user == "" || r.People.InForce().Covers(s) {
				list = append(list, api.RepoAccess{
					Upstream: upstream, Repo: repo,
					Fetch: r.People.InForce().RolesCovering(s, grant.Fetch),
					Push:  r.People.InForce().RolesCovering(s, grant.Push),
				})
			}
		}
	}
	return list, nil
}

// Simulate adds what the upstream says of the repository to the offline simulation.
func (r *Reporter) Simulate(ctx context.Context, c identity.Caller, scenario api.Scenario) (api.Simulation, error) {
	if !c.Admin {
		return api.Simulation{}, refusal.Denied.Errorf("%s holds no role with `admin`; ask an admin to do this", c)
	}
	if scenario.Upstream == "" && len(r.Upstreams) == 1 {
		scenario.Upstream = r.Upstreams[0]
	}
	name, err := reponame.Parse(string(scenario.Repo))
	if err == nil && slices.Contains(r.Upstreams, scenario.Upstream) {
		repo, err := r.Catalog.Find(ctx, review.RepoQuery{Upstream: scenario.Upstream, Name: name})
		if err != nil {
			return api.Simulation{}, err
		}
		if repo == nil {
			return api.Simulation{}, refusal.NotFound.Errorf("%s does not list %s for the gateway; check the name",
				scenario.Upstream, name)
		}
		scenario.Repo, scenario.Properties = repo.Name, slices.Concat(scenario.Properties, repo.Properties)
		scenario.Workflows = repo.Workflows
	}
	simulation, err := r.People.InForce().Simulate(scenario)
	if err != nil {
		return simulation, refusal.Invalid.Errorf("%v", err)
	}
	return simulation, nil
}
