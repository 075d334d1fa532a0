package grantissuer

import (
	"context"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/reponame"
	"github.com/gitgrant/gitgrant/internal/review"
)

const maxAuditPage = 100_000

// listRepos lists every repository; given a user, those that the user's roles cover.
func (i *Issuer) listRepos(ctx context.Context, _ caller, user string) ([]api.RepoAccess, error) {
	if user = policy.Fold(user); user != "" {
		if err := i.checkUser(user); err != nil {
			return nil, err
		}
	}
	list := []api.RepoAccess{}
	for _, upstream := range i.Upstreams {
		repos, err := i.Catalog.List(ctx, upstream.Name)
		if err != nil {
			return nil, err
		}
		for _, repo := range repos {
			s := policy.Subject{User: user, Upstream: upstream.Name, Repo: repo}
			if user == "" || i.Policy.Covers(s) {
				list = append(list, api.RepoAccess{
					Upstream: upstream.Name, Repo: repo,
					Fetch: i.Policy.RolesCovering(s, grant.Fetch), Push: i.Policy.RolesCovering(s, grant.Push),
				})
			}
		}
	}
	return list, nil
}

func (i *Issuer) readAudit(_ context.Context, _ caller, q api.AuditQuery) ([]api.Record, error) {
	if q.Limit < 1 || q.Limit > maxAuditPage {
		return nil, badRequest("ask for 1 to %d records at a time", maxAuditPage)
	}
	q.User, q.Repo = policy.Fold(q.User), reponame.Name(reponame.Trim(string(q.Repo)))
	return i.store.Records(q)
}

func (i *Issuer) verifyAudit(context.Context, caller, jsonhttp.None) (api.Chain, error) {
	return i.store.VerifyChain()
}

// simulate adds what the upstream says of the repository to the offline simulation.
func (i *Issuer) simulate(ctx context.Context, _ caller, scenario api.Scenario) (api.Simulation, error) {
	if scenario.Upstream == "" && len(i.Upstreams) == 1 {
		scenario.Upstream = i.Upstreams[0].Name
	}
	name, err := reponame.Parse(string(scenario.Repo))
	if err == nil && slices.ContainsFunc(i.Upstreams, func(u Upstream) bool { return u.Name == scenario.Upstream }) {
		repo, err := i.Catalog.Find(ctx, review.RepoQuery{Upstream: scenario.Upstream, Name: name})
		if err != nil {
			return api.Simulation{}, err
		}
		if repo == nil {
			return api.Simulation{}, notFound("%s does not list %s, so git would not use the gateway for it", scenario.Upstream, name)
		}
		scenario.Repo, scenario.Properties = repo.Name, slices.Concat(scenario.Properties, repo.Properties)
	}
	simulation, err := i.Policy.Simulate(scenario)
	if err != nil {
		return simulation, badRequest("%v", err)
	}
	return simulation, nil
}
