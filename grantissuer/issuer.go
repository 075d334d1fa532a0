// Package grantissuer knows machines and people, applies policy, holds requests
// for approval, and keeps the audit chain. It never sees an upstream credential.
package grantissuer

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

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
	"github.com/gitgrant/gitgrant/internal/contract/peer"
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

// Issuer serves one Config.
type Issuer struct {
	Config
	*State
	// Approvals is where people see and decide requests.
	Approvals *approval.Desk
	gate      *gate.Gate
	doors     *doors.Doors
	routes    jsonhttp.Server
	started   time.Time
	roster    atomic.Pointer[roster]
	sending   sync.Map // the targets that a notification is on its way to
}

// New returns an issuer, and records that its policy is in force. It must be retired.
func New(config Config, state *State) (*Issuer, error) {
	config.Limits = Limits{Rate: cmp.Or(config.Limits.Rate, 200), Holds: cmp.Or(config.Limits.Holds, 50)}
	i := &Issuer{Config: config, State: state, started: time.Now(), routes: jsonhttp.Server{ServeMux: http.NewServeMux(), Log: config.Log}}
	i.roster.Store(&roster{policy: config.Policy})
	i.wireGate()
	i.route()
	if err := i.syncPeople(); err != nil {
		return nil, err
	}
	if err := i.store.Write(context.TODO(), i.load); err != nil {
		return nil, err
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	state.live = append(state.live, i)
	return i, nil
}

func (i *Issuer) wireGate() {
	i.Approvals = &approval.Desk{
		Store: i.store, Catalog: i.Forge, MaxOpen: i.Limits.Holds, Now: time.Now, Stopping: i.Stopping,
		Policy: i.InForce, Digest: func() string { return i.Current().PolicyDigest },
	}
	i.gate = &gate.Gate{
		Store: i.store, People: i, Approvals: i.Approvals, Forge: i.Forge,
		PolicyDigest: i.PolicyDigest, Now: time.Now, Log: i.Log,
	}
	i.doors = &doors.Doors{
		Gate: i.gate, Upstreams: i.Upstreams, URL: i.URL, EndpointURL: i.EndpointURL, Host: i.Host,
		Sign:         func(claims *grant.Claims) (string, error) { return i.signer().Sign(grant.Type, claims) },
		MachineByKey: func(_ context.Context, thumbprint string) (api.Machine, error) { return i.machineByKey(thumbprint) },
	}
}

// asViewer returns a guard for the routes of the approvals.
func asViewer(check guard) func(*http.Request) (approval.Viewer, error) {
	return func(r *http.Request) (approval.Viewer, error) {
		caller, err := check(r)
		return caller.Viewer(), err
	}
}

// load brings the store in line with the configuration, and records it.
func (i *Issuer) load(tx *store.Tx) error {
	if err := i.settleFirstAdmin(tx); err != nil {
		return fmt.Errorf("the first admin token: %w", err)
	}
	if err := tx.LimitMachines(i.keyExpiry()); err != nil {
		return fmt.Errorf("limit the machines' lifetimes: %w", err)
	}
	return tx.Audit(api.Entry{Event: api.EventPolicy, Note: "loaded policy sha256:" + i.PolicyDigest})
}

func (i *Issuer) route() {
	s := i.routes
	s.HandleFunc("GET "+grant.JWKSPath, i.serveJWKS)

	jsonhttp.Handle(s, api.SignInOptions, i.byStranger, i.options)
	jsonhttp.Handle(s, api.Login, i.byStranger, i.login)
	jsonhttp.Handle(s, api.Enroll, i.byAnyKey, i.enroll)
	jsonhttp.Handle(s, api.RetireKey, i.byAnyKey, i.retireKey)

	jsonhttp.Handle(s, api.OpenSession, i.byKey, i.openSession)
	jsonhttp.Handle(s, api.GetScope, i.bySession, i.doors.Scope)
	jsonhttp.Handle(s, api.Grant, i.bySession, i.doors.Grant)
	jsonhttp.Handle(s, api.Await, i.bySession, i.doors.Await)
	jsonhttp.Handle(s, api.ListTools, i.bySession, i.doors.ListTools)
	jsonhttp.Handle(s, api.CallTool, i.bySession, i.doors.CallTool)
	jsonhttp.Handle(s, api.GateCommand, i.bySession, i.doors.Command)

	viewer := asViewer(i.byRight(api.RightList))
	jsonhttp.Handle(s, api.ListRequests, viewer, i.Approvals.List)
	jsonhttp.Handle(s, api.ShowRequest, viewer, i.Approvals.Show)
	jsonhttp.Handle(s, api.CastVote, viewer, i.Approvals.Vote)
	jsonhttp.Handle(s, api.CreateLink, i.byMinter, i.createLink)
	jsonhttp.Handle(s, api.RenewMachine, i.byRight(api.RightEnroll), i.RenewMachine)
	jsonhttp.Handle(s, api.Logout, i.byToken, i.Logout)

	admin := func(right api.Right) guard { return adminOnly(i.byRight(right)) }
	jsonhttp.Handle(s, api.Invite, admin(api.RightEnroll), i.invite)
	jsonhttp.Handle(s, api.ListMachines, admin(api.RightList), i.ListMachines)
	jsonhttp.Handle(s, api.RevokeMachine, admin(api.RightRevoke), i.RevokeMachine)
	jsonhttp.Handle(s, api.ListRepos, admin(api.RightList), i.listRepos)
	jsonhttp.Handle(s, api.ReadAudit, admin(api.RightAudit), i.ReadAudit)
	jsonhttp.Handle(s, api.VerifyAudit, admin(api.RightAudit), i.VerifyAudit)
	jsonhttp.Handle(s, api.SignAudit, admin(api.RightAudit), i.signAudit)
	jsonhttp.Handle(s, api.Simulate, admin(api.RightList), i.Simulate)
	jsonhttp.Handle(s, api.CreateToken, adminOnly(i.byMinter), i.createToken)
	jsonhttp.Handle(s, api.ListTokens, admin(api.RightList), i.listTokens)
	jsonhttp.Handle(s, api.RevokeToken, admin(api.RightRevoke), i.revokeToken)
	jsonhttp.Handle(s, api.ListPeople, admin(api.RightList), i.listPeople)
	jsonhttp.Handle(s, api.ForgetPerson, admin(api.RightForget), i.forgetPerson)
	jsonhttp.Handle(s, api.ListKeys, admin(api.RightList), i.listKeys)
	jsonhttp.Handle(s, api.RotateKey, admin(api.RightKeys), i.rotateKey)

	if i.PeerSecret != "" {
		peer.ServeIssuer(s, i.PeerSecret, i.Reviewer())
	}
}

// Route returns the handler for a request, or nil where the request is not the issuer's.
func (i *Issuer) Route(r *http.Request) http.Handler { return i.routes.Route(r) }
