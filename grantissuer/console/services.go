package console

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Services are all that the console can reach.
type Services struct {
	Strangers Strangers
	Tokens    Tokens
	People    People
	Machines  Machines
	Approvals Approvals
	Audit     Audit
	Simulator Simulator
	// SSO is nil where people sign in by link alone.
	SSO *sso.Provider
	Log *zap.Logger
}

// Strangers limits those who have not signed in.
type Strangers interface {
	LimitStranger(*http.Request) error
}

// Tokens opens, checks and ends a browser's session.
type Tokens interface {
	SignInByLink(ctx context.Context, secret string) (api.Token, error)
	Authenticate(ctx context.Context, secret string, cookie bool) (identity.Caller, error)
	Confirm(ctx context.Context, c identity.Caller, purpose api.Purpose, code string, noExpiry bool) error
	Logout(context.Context, identity.Caller, jsonhttp.None) (api.Token, error)
}

// People takes the identity provider's word, and knows everybody's roles.
type People interface {
	SignInBySSO(context.Context, sso.Identity) (api.Token, error)
	InForce() *policy.Policy
}

// Machines are those that a caller may see and change.
type Machines interface {
	List(context.Context, identity.Caller, jsonhttp.None) ([]api.Machine, error)
	Revoke(ctx context.Context, c identity.Caller, id string) (api.Machine, error)
	Renew(context.Context, identity.Caller, api.Renewal) (api.Machine, error)
}

// Approvals are the requests that a viewer may see and decide.
type Approvals interface {
	List(context.Context, approval.Viewer, api.RequestQuery) ([]api.Request, error)
	Find(ctx context.Context, v approval.Viewer, id string) (api.Request, error)
	Show(ctx context.Context, v approval.Viewer, id string) (api.Request, error)
	MayDecide(approval.Viewer, api.Request) bool
	Vote(context.Context, approval.Viewer, api.Ballot) (api.Request, error)
}

// Audit is the chain, as far as a caller may see it.
type Audit interface {
	Read(context.Context, identity.Caller, api.AuditQuery) ([]api.Record, error)
	Activity(ctx context.Context, c identity.Caller, since time.Time) ([]store.Activity, error)
	Verify(context.Context, identity.Caller, api.KnownCheckpoints) (api.Chain, error)
}

// Simulator says what the policy would do.
type Simulator interface {
	Simulate(context.Context, identity.Caller, api.Scenario) (api.Simulation, error)
}
