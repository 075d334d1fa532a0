package grantissuer

import (
	"context"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// listRepos lists every repository; given a user, those that the user's roles cover.
func (i *Issuer) listRepos(ctx context.Context, _ Caller, user string) ([]api.RepoAccess, error) {
	if user = policy.Fold(user); user != "" {
		if err := i.checkUser(user); err != nil {
			return nil, err
		}
	}
	list := []api.RepoAccess{}
	for _, upstream := range i.Upstreams {
		repos, err := i.Forge.List(ctx, upstream.Name)
		if err != nil {
			return nil, err
		}
		for _, repo := range repos {
			s := policy.Subject{User: user, Upstream: upstream.Name, Repo: repo}
			if user == "" || i.InForce().Covers(s) {
				list = append(list, api.RepoAccess{
					Upstream: upstream.Name, Repo: repo,
					Fetch: i.InForce().RolesCovering(s, grant.Fetch), Push: i.InForce().RolesCovering(s, grant.Push),
				})
			}
		}
	}
	return list, nil
}

// Simulate adds what the upstream says of the repository to the offline simulation.
func (i *Issuer) Simulate(ctx context.Context, c Caller, scenario api.Scenario) (api.Simulation, error) {
	if !c.Admin {
		return api.Simulation{}, refusal.Denied.Errorf("%s holds no role with `admin`; ask an admin to do this", c)
	}
	if scenario.Upstream == "" && len(i.Upstreams) == 1 {
		scenario.Upstream = i.Upstreams[0].Name
	}
	name, err := reponame.Parse(string(scenario.Repo))
	if err == nil && slices.ContainsFunc(i.Upstreams, func(u Upstream) bool { return u.Name == scenario.Upstream }) {
		repo, err := i.Forge.Find(ctx, review.RepoQuery{Upstream: scenario.Upstream, Name: name})
		if err != nil {
			return api.Simulation{}, err
		}
		if repo == nil {
			return api.Simulation{}, refusal.NotFound.Errorf("%s does not list %s for the gateway; check the name", scenario.Upstream, name)
		}
		scenario.Repo, scenario.Properties = repo.Name, slices.Concat(scenario.Properties, repo.Properties)
		scenario.Workflows = repo.Workflows
	}
	simulation, err := i.InForce().Simulate(scenario)
	if err != nil {
		return simulation, refusal.Invalid.Errorf("%v", err)
	}
	return simulation, nil
}
