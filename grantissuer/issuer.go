// Package grantissuer knows machines and people, applies policy, holds requests
// for approval, and keeps the audit chain. It never sees an upstream credential.
package grantissuer

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/api"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/peer"
	"github.com/gitgrant/gitgrant/internal/review"
)

// Config is one configuration of an issuer.
type Config struct {
	URL         string // where clients reach the issuer
	EndpointURL string // the audience of its grants
	Upstreams   []Upstream
	Policy      *policy.Policy
	// PolicyDigest names the policy in the audit record of its loading.
	PolicyDigest string
	Catalog      review.Catalog
	// PeerSecret, where set, lets an endpoint in another process ask for reviews.
	PeerSecret string
	// Stopping reports that the process is shutting down, which ends held fetches.
	Stopping func() bool
	Log      *zap.Logger
}

// Upstream is a forge.
type Upstream struct{ Name, Origin string }

// Issuer serves one Config. It is a review.Reviewer.
type Issuer struct {
	Config
	*State
	routes jsonhttp.Server
}

// New returns an issuer, and records that its policy is in force.
func New(config Config, state *State) (*Issuer, error) {
	i := &Issuer{Config: config, State: state, routes: jsonhttp.Server{ServeMux: http.NewServeMux(), Log: config.Log}}
	s := i.routes
	s.HandleFunc("GET "+grant.JWKSPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "max-age=60")
		_, _ = w.Write(i.JWKS())
	})

	jsonhttp.Handle(s, api.Enroll, i.byKey, i.enroll)
	jsonhttp.Handle(s, api.OpenSession, i.byKey, i.openSession)
	jsonhttp.Handle(s, api.IsServed, i.bySession, i.isServed)
	jsonhttp.Handle(s, api.Grant, i.bySession, i.grant)
	jsonhttp.Handle(s, api.AwaitFetch, i.bySession, i.awaitFetch)

	jsonhttp.Handle(s, api.ListRequests, i.byToken, i.listRequests)
	jsonhttp.Handle(s, api.ShowRequest, i.byToken, i.showRequest)
	jsonhttp.Handle(s, api.Decide, i.byToken, i.decide)

	jsonhttp.Handle(s, api.Invite, i.byAdmin, i.invite)
	jsonhttp.Handle(s, api.ListMachines, i.byAdmin, i.listMachines)
	jsonhttp.Handle(s, api.RevokeMachine, i.byAdmin, i.revokeMachine)
	jsonhttp.Handle(s, api.ListRepos, i.byAdmin, i.listRepos)
	jsonhttp.Handle(s, api.ReadAudit, i.byAdmin, i.readAudit)
	jsonhttp.Handle(s, api.VerifyAudit, i.byAdmin, i.verifyAudit)
	jsonhttp.Handle(s, api.Simulate, i.byAdmin, i.simulate)
	jsonhttp.Handle(s, api.CreateToken, i.byAdmin, i.createToken)
	jsonhttp.Handle(s, api.ListTokens, i.byAdmin, i.listTokens)
	jsonhttp.Handle(s, api.RevokeToken, i.byAdmin, i.revokeToken)

	if config.PeerSecret != "" {
		peer.ServeReviewer(s, config.PeerSecret, i)
	}
	if err := state.ensureFirstAdmin(config.Log); err != nil {
		return nil, err
	}
	return i, i.store.Audit(api.Entry{Event: api.EventPolicy, Note: "loaded policy sha256:" + config.PolicyDigest})
}

// Route returns the handler for a request, or nil where the request is not the issuer's.
func (i *Issuer) Route(r *http.Request) http.Handler { return i.routes.Route(r) }

// JWKS returns the public signing keys.
func (i *Issuer) JWKS() []byte {
	key := grant.PublicJWK(i.signer.Key)
	key.ID, key.Alg, key.Use = i.signer.KeyID, "EdDSA", "sig"
	data, _ := json.Marshal(map[string][]grant.JWK{"keys": {key}}) // strings cannot fail
	return data
}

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
