// Package doors holds the ways in which an agent reaches the gate: a grant for git, the review of a push, a tool
// and a shell command. A door decides nothing. It turns a call into an attempt, and carries out what the gate allows.
package doors

import (
	"context"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/gate"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// listingPatience is how long a machine's question waits for an upstream's first listing.
const listingPatience = 10 * time.Second

// Upstream is a forge.
type Upstream struct{ Name, Origin string }

// Agent is a machine that has proved its key.
type Agent struct {
	Machine             api.Machine
	Session, Thumbprint string
}

// Doors serves one configuration.
type Doors struct {
	Gate      *gate.Gate
	Upstreams []Upstream
	// URL is the issuer of grants, and EndpointURL their audience.
	URL, EndpointURL string
	Host             api.GatewayHost
	Sign             func(*grant.Claims) (string, error)
	MachineByKey     func(ctx context.Context, thumbprint string) (api.Machine, error)
}

func (d *Doors) policy() *policy.Policy { return d.Gate.People.InForce() }

// Scope tells a machine which owners are governed. The answer does not
// depend on its user's roles, so that losing them opens no way around the gateway.
func (d *Doors) Scope(ctx context.Context, a Agent, _ jsonhttp.None) (api.Scope, error) {
	if err := d.Gate.People.CheckAccess(a.Machine); err != nil {
		return api.Scope{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, listingPatience)
	defer cancel()
	scope := api.Scope{Governed: route.Table{}, Host: d.Host}
	for _, upstream := range d.Upstreams {
		listed, err := d.Gate.Forge.Owners(ctx, upstream.Name)
		scope.Governed[upstream.Origin] = route.Owners{
			Names:    slices.Concat(listed, d.policy().Owners(upstream.Name, a.Machine.User)),
			Complete: err == nil, // the endpoint logs why not
		}
	}
	return scope, nil
}

// Await reports whether an agent should go on waiting for a request.
func (d *Doors) Await(ctx context.Context, a Agent, watch string) (bool, error) {
	if err := d.Gate.People.CheckAccess(a.Machine); err != nil {
		return false, err
	}
	return d.Gate.Approvals.Await(ctx, watch)
}

// Command decides a line of shell.
func (d *Doors) Command(ctx context.Context, a Agent, command api.Command) (api.Answer, error) {
	actor := gate.Actor{Machine: a.Machine, Asker: command.Asker}
	result, err := d.Gate.Decide(ctx, actor, gate.Attempt{Action: policy.Command{Line: command.Text}})
	return api.Answer{Hold: result.Hold}, err
}

// locate completes an attempt's repository, of which it has only the name that the agent gave.
func (d *Doors) locate(ctx context.Context, user string, upstream Upstream, attempt *gate.Attempt) error {
	uncovered := func(kind refusal.Kind, format string, args ...any) error {
		return kind.Errorf(format, args...).With(api.CodeUncovered)
	}
	name := attempt.Repo.Name
	switch {
	case upstream.Name == "":
		return uncovered(refusal.NotFound, "the gateway does not serve %.200s; ask an admin", upstream.Origin)
	case !d.policy().HasRoleOn(user, upstream.Name):
		return uncovered(refusal.NotFound, "%s holds no role on %s; ask an admin for one", user, upstream.Name)
	}
	repo, err := d.Gate.Forge.Find(ctx, review.RepoQuery{Upstream: upstream.Name, Name: name})
	switch {
	case err != nil:
		return err
	case repo == nil:
		return uncovered(refusal.NotFound, "%s does not list %s for the gateway; "+
			"check the name, or ask an admin to give the gateway access to it", upstream.Name, name)
	case repo.Name.Key() == name.Key():
		attempt.Repo = *repo
		return nil
	case d.policy().Covers(policy.UserAtRepo{User: user, Upstream: upstream.Name, Repo: *repo}):
		const format = "%s was renamed to %s; run `git remote set-url origin %s/%[2]s.git`"
		return refusal.Denied.Errorf(format, name, repo.Name, upstream.Origin)
	}
	return uncovered(refusal.Denied, "%s was renamed, and no role of %s covers its new name; ask an admin", name, user)
}

// upstreamAt returns an upstream without a name for an origin that is not served.
func (d *Doors) upstreamAt(origin string) Upstream {
	if at := slices.IndexFunc(d.Upstreams, func(u Upstream) bool { return u.Origin == origin }); at >= 0 {
		return d.Upstreams[at]
	}
	return Upstream{Origin: origin}
}
