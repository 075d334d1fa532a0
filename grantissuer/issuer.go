// Package grantissuer puts the issuer together: the side of the gateway that decides, and never sees an upstream
// credential. It holds only wiring, routes, reloading and upkeep. The work is done in the packages below it.
//
// A [State] lasts as long as the process. Each configuration makes an [Issuer] on it, and the newest is in force.
package grantissuer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/grantissuer/report"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/approval"
	"github.com/gitgrant/gitgrant/grantissuer/doors"
	"github.com/gitgrant/gitgrant/grantissuer/gate"
	"github.com/gitgrant/gitgrant/grantissuer/notify"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Config is one configuration of an issuer.
type Config struct {
	URL         string // where clients reach the issuer
	EndpointURL string // the audience of its grants
	Upstreams   []Upstream
	Host        api.GatewayHost
	Policy      *policy.Policy
	// PolicyDigest names the policy in the audit record of its loading.
	PolicyDigest string
	Forge        forge.Forge
	// PeerSecret, where set, lets an endpoint in another process ask for reviews.
	PeerSecret string
	// SSO is nil where people sign in by link alone.
	SSO       *sso.Provider
	Workloads []*sso.Workload
	Notify    []notify.Target
	Limits    Limits
	// Retention is how long audit records and ended requests are kept. Zero keeps them for ever.
	Retention time.Duration
	// MachineLifetime is how long a key that agents can read lasts before its person must renew it.
	MachineLifetime time.Duration
	Observer        Observer
	// Stopping reports that the process is shutting down, which ends waits.
	Stopping func() bool
	Log      *zap.Logger
}

// Observer is told what the issuer does, for metrics and events. It must not block.
type Observer interface {
	Recorded(api.Entry)
	Notified(delivered bool)
}

// Upstream is a forge.
type Upstream = doors.Upstream

// Limits keep one machine from starving the others. Zero means the default.
type Limits struct {
	// Rate is calls a second, on each replica, with bursts of ten seconds' worth. Default 200.
	Rate int `json:"rate,omitempty"`
	// Holds is how many requests may be open. Default 50.
	Holds int `json:"holds,omitempty"`
}

// Issuer serves one Config.
type Issuer struct {
	config Config
	state  *State

	people    *identity.People
	machines  *identity.Machines
	tokens    *identity.Tokens
	approvals *approval.Desk
	gate      *gate.Gate
	doors     *doors.Doors
	reporter  *report.Reporter
	sender    *notify.Sender

	routes  jsonhttp.Server
	console http.Handler
}

// New returns an issuer, and records that its policy is in force. It must be retired.
func New(ctx context.Context, config Config, state *State) (*Issuer, error) {
	people, err := identity.LoadPeople(ctx, state.store, identity.PeopleConfig{
		URL: config.URL, Policy: config.Policy, SSO: config.SSO, Workloads: config.Workloads,
		Now: time.Now, Log: config.Log,
	})
	if err != nil {
		return nil, err
	}
	i := &Issuer{config: config, state: state, people: people}
	i.wire()
	i.route()
	if err := state.store.Write(ctx, i.load); err != nil {
		return nil, fmt.Errorf("put the configuration in force: %w", err)
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	state.live = append(state.live, i)
	return i, nil
}

func (i *Issuer) wire() {
	config, state := i.config, i.state
	var names, origins []string
	for _, upstream := range config.Upstreams {
		names = append(names, upstream.Name)
		origins = append(origins, upstream.Origin)
	}
	i.machines = &identity.Machines{
		Store: state.store, People: i.people, Keys: state.keys, Rates: state.rates, Ledger: state.ledger,
		URL: config.URL, Hosts: origins, Lifetime: config.MachineLifetime, Rate: cmp.Or(config.Limits.Rate, 200),
		Now: time.Now,
	}
	i.tokens = &identity.Tokens{Store: state.store, People: i.people, URL: config.URL, Now: time.Now, Log: config.Log}
	i.approvals = &approval.Desk{
		Store: state.store, Catalog: config.Forge, MaxOpen: cmp.Or(config.Limits.Holds, 50),
		Now: time.Now, Stopping: config.Stopping,
		Policy: i.people.InForce, Digest: func() string { return state.current().config.PolicyDigest },
	}
	i.gate = &gate.Gate{
		Store: state.store, People: i.people, Approvals: i.approvals, Forge: config.Forge,
		PolicyDigest: config.PolicyDigest, Now: time.Now, Log: config.Log,
	}
	sign := func(claims *grant.Claims) (string, error) { return state.keys.Signer().Sign(grant.Type, claims) }
	i.doors = &doors.Doors{
		Gate: i.gate, Upstreams: config.Upstreams, URL: config.URL, EndpointURL: config.EndpointURL, Host: config.Host,
		Sign: sign, MachineByKey: i.machines.Find,
	}
	i.reporter = &report.Reporter{Upstreams: names, Catalog: config.Forge, People: i.people}
	i.sender = &notify.Sender{
		Store: state.store, Targets: config.Notify, URL: config.URL, Configured: time.Now(),
		Go: state.running.Go, Observe: config.Observer.Notified, Now: time.Now, Log: config.Log,
	}
}

// load brings the store in line with the configuration, and records it.
func (i *Issuer) load(tx *store.Tx) error {
	if err := i.tokens.SettleFirstAdmin(tx, filepath.Join(i.state.dir, "admin.token")); err != nil {
		return fmt.Errorf("settle the first admin token: %w", err)
	}
	if err := i.machines.LimitLifetimes(tx); err != nil {
		return fmt.Errorf("limit the machines' lifetimes: %w", err)
	}
	return tx.Audit(api.Entry{Event: api.EventPolicy, Note: "loaded policy sha256:" + i.config.PolicyDigest})
}

// Retire ends a configuration. The last one stays, for the pushes that end during shutdown.
func (i *Issuer) Retire() {
	s := i.state
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.live) > 1 {
		s.live = slices.DeleteFunc(s.live, func(live *Issuer) bool { return live == i })
	}
}

// Ready reports why the issuer could not answer now.
func (i *Issuer) Ready(ctx context.Context) error { return i.state.store.Ping(ctx) }

// OpenRequests counts the requests that wait for people.
func (i *Issuer) OpenRequests(ctx context.Context) (int64, error) {
	return i.state.store.Read(ctx).CountOpenRequests("", time.Now())
}
