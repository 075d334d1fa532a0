package grantissuer

import (
	"context"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// listingPatience is how long a machine's question waits for an upstream's first listing.
const listingPatience = 10 * time.Second

// locate finds the repository that a machine names.
func (i *Issuer) locate(ctx context.Context, a agent, target api.Target) (policy.Subject, error) {
	s := policy.Subject{User: a.User}
	name, err := reponame.Parse(string(target.Repo))
	if err != nil {
		return s, refusal.Invalid.Errorf("%v", err)
	}
	s.Repo.Name = name
	for _, upstream := range i.Upstreams {
		if upstream.Origin == target.Origin {
			s.Upstream = upstream.Name
		}
	}
	if s.Upstream == "" {
		return s, uncovered(refusal.NotFound.Errorf("the gateway does not serve %.200s; ask an admin", target.Origin))
	}
	if !i.InForce().HasRoleOn(a.User, s.Upstream) {
		return s, uncovered(refusal.NotFound.Errorf("%s holds no role on %s; ask an admin for one", a.User, s.Upstream))
	}
	repo, err := i.Forge.Find(ctx, review.RepoQuery{Upstream: s.Upstream, Name: name})
	if err != nil {
		return s, err
	}
	if repo == nil {
		const advice = "check the name, or ask an admin to give the gateway access to it"
		return s, uncovered(refusal.NotFound.Errorf("%s does not list %s for the gateway; %s", s.Upstream, name, advice))
	}
	found := policy.Subject{User: s.User, Upstream: s.Upstream, Repo: *repo}
	switch {
	case repo.Name.Key() == name.Key():
		return found, nil
	case i.InForce().Covers(found):
		const format = "%s was renamed to %s; run `git remote set-url origin %s/%[2]s.git`"
		return s, refusal.Denied.Errorf(format, name, repo.Name, target.Origin)
	}
	return s, uncovered(refusal.Denied.Errorf("%s was renamed, and no role of %s covers its new name; ask an admin", name, a.User))
}

// uncovered marks a refusal for want of access, after which the machine may still read what is public.
func uncovered(err error) error {
	if worded, ok := refusal.As(err); ok {
		return worded.With(api.CodeUncovered)
	}
	return err
}

// scope tells a machine which owners are governed. The answer does not depend on its user's roles,
// so that losing them opens no way around the gateway.
func (i *Issuer) scope(ctx context.Context, a agent, _ jsonhttp.None) (api.Scope, error) {
	if err := i.checkStanding(a.Machine); err != nil {
		return api.Scope{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, listingPatience)
	defer cancel()
	scope := api.Scope{Governed: route.Table{}, Host: i.Host}
	for _, upstream := range i.Upstreams {
		listed, err := i.Forge.Owners(ctx, upstream.Name)
		scope.Governed[upstream.Origin] = route.Owners{
			Names:    slices.Concat(listed, i.InForce().Owners(upstream.Name, a.User)),
			Complete: err == nil, // the endpoint logs why not
		}
	}
	return scope, nil
}
