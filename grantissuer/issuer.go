// Package grantissuer knows machines and people, applies policy, holds requests
// for approval, and keeps the audit chain. It never sees an upstream credential.
package grantissuer

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/notify"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/sso"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/forge"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/peer"
)

// Config is one configuration of an issuer.
type Config struct {
	URL         string // where clients reach the issuer
	EndpointURL string // the audience of its grants
	Upstreams   []Upstream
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
	Observer  Observer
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
type Upstream struct{ Name, Origin string }

// Issuer serves one Config.
type Issuer struct {
	Config
	*State
	routes  jsonhttp.Server
	started time.Time
	roster  atomic.Pointer[roster]
	sending sync.Map // the targets that a notification is on its way to
}

// New returns an issuer, and records that its policy is in force. It must be retired.
func New(config Config, state *State) (*Issuer, error) {
	config.Limits = Limits{Rate: cmp.Or(config.Limits.Rate, 200), Holds: cmp.Or(config.Limits.Holds, 50)}
	i := &Issuer{Config: config, State: state, started: time.Now(), routes: jsonhttp.Server{ServeMux: http.NewServeMux(), Log: config.Log}}
	i.roster.Store(&roster{policy: config.Policy})
	i.route()
	if err := i.syncPeople(); err != nil {
		return nil, err
	}
	if err := i.ensureFirstAdmin(); err != nil {
		return nil, err
	}
	if err := i.store.Audit(api.Entry{Event: api.EventPolicy, Note: "loaded policy sha256:" + config.PolicyDigest}); err != nil {
		return nil, err
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	state.live = append(state.live, i)
	return i, nil
}

func (i *Issuer) route() {
	s := i.routes
	s.HandleFunc("GET "+grant.JWKSPath, i.serveJWKS)

	jsonhttp.Handle(s, api.SignInOptions, i.byStranger, i.options)
	jsonhttp.Handle(s, api.Login, i.byStranger, i.login)
	jsonhttp.Handle(s, api.Enroll, i.byNewKey, i.enroll)

	jsonhttp.Handle(s, api.OpenSession, i.byKey, i.openSession)
	jsonhttp.Handle(s, api.IsServed, i.bySession, i.isServed)
	jsonhttp.Handle(s, api.Grant, i.bySession, i.grant)
	jsonhttp.Handle(s, api.Await, i.bySession, i.awaitForAgent)
	jsonhttp.Handle(s, api.ListTools, i.bySession, i.listTools)
	jsonhttp.Handle(s, api.CallTool, i.bySession, i.callTool)
	jsonhttp.Handle(s, api.GateCommand, i.bySession, i.gateCommand)

	jsonhttp.Handle(s, api.ListRequests, i.byToken, i.ListRequests)
	jsonhttp.Handle(s, api.ShowRequest, i.byToken, i.ShowRequest)
	jsonhttp.Handle(s, api.Decide, i.byToken, i.Decide)
	jsonhttp.Handle(s, api.CreateLink, i.byToken, i.createLink)
	jsonhttp.Handle(s, api.Logout, i.byToken, i.Logout)

	jsonhttp.Handle(s, api.Invite, i.byAdmin, i.invite)
	jsonhttp.Handle(s, api.ListMachines, i.byAdmin, i.ListMachines)
	jsonhttp.Handle(s, api.RevokeMachine, i.byAdmin, i.RevokeMachine)
	jsonhttp.Handle(s, api.ListRepos, i.byAdmin, i.listRepos)
	jsonhttp.Handle(s, api.ReadAudit, i.byAdmin, i.ReadAudit)
	jsonhttp.Handle(s, api.VerifyAudit, i.byAdmin, i.VerifyAudit)
	jsonhttp.Handle(s, api.SignAudit, i.byAdmin, i.signAudit)
	jsonhttp.Handle(s, api.Simulate, i.byAdmin, i.Simulate)
	jsonhttp.Handle(s, api.CreateToken, i.byAdmin, i.createToken)
	jsonhttp.Handle(s, api.ListTokens, i.byAdmin, i.listTokens)
	jsonhttp.Handle(s, api.RevokeToken, i.byAdmin, i.revokeToken)
	jsonhttp.Handle(s, api.ListPeople, i.byAdmin, i.listPeople)
	jsonhttp.Handle(s, api.ForgetPerson, i.byAdmin, i.forgetPerson)
	jsonhttp.Handle(s, api.ListKeys, i.byAdmin, i.listKeys)
	jsonhttp.Handle(s, api.RotateKey, i.byAdmin, i.rotateKey)

	if i.PeerSecret != "" {
		peer.ServeIssuer(s, i.PeerSecret, i.Reviewer())
	}
}

// Route returns the handler for a request, or nil where the request is not the issuer's.
func (i *Issuer) Route(r *http.Request) http.Handler { return i.routes.Route(r) }

// newID returns a reference short enough to read out and type.
func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

// foldID undoes what typing or pasting does to an id.
func foldID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }

func refuse(format string, args ...any) *jsonhttp.Error {
	return jsonhttp.Errorf(http.StatusForbidden, format, args...)
}

func badRequest(format string, args ...any) *jsonhttp.Error {
	return jsonhttp.Errorf(http.StatusBadRequest, format, args...)
}

func unauthorized(format string, args ...any) *jsonhttp.Error {
	return jsonhttp.Errorf(http.StatusUnauthorized, format, args...)
}

func notFound(format string, args ...any) *jsonhttp.Error {
	return jsonhttp.Errorf(http.StatusNotFound, format, args...)
}
