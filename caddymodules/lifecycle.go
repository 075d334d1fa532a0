package caddymodules

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/grantissuer"
	"github.com/gitgrant/gitgrant/internal/grant"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/peer"
	"github.com/gitgrant/gitgrant/internal/review"
	"github.com/gitgrant/gitgrant/internal/version"
)

// running is what a started App holds.
type running struct {
	// The HTTP app may start first. ready ends with errStarted after Start, or else with the config.
	ready   context.Context
	endWait context.CancelCauseFunc

	upstreams upstream.Set
	issuer    *grantissuer.Issuer
	issuers   *issuers
	catalog   jsonhttp.Server // for an issuer elsewhere

	mu       sync.Mutex
	leases   []string // keys in the pool
	requests int
	cleaned  bool
}

var errStarted = errors.New("started")

// Start implements caddy.App.
func (a *App) Start() error {
	defer a.running.endWait(nil)
	a.running.upstreams = upstream.Set{}
	for _, u := range a.Upstreams {
		if u.credential == nil {
			continue
		}
		shared, err := lease(a, "upstream "+u.fingerprint, func() (*upstream.Upstream, error) {
			return upstream.New(u.Name, u.URL, u.http, u.credential, a.log), nil
		})
		if err != nil {
			return err
		}
		a.running.upstreams[u.Name] = shared
	}
	if a.Issuer == nil {
		if err := a.startIssuer(); err != nil {
			return err
		}
	}
	if a.Endpoint == nil {
		if err := a.startEndpoints(); err != nil {
			return errors.Join(err, a.Stop())
		}
	}
	a.running.endWait(errStarted)
	return nil
}

func (a *App) startIssuer() error {
	dir := filepath.Join(a.DataDir, "issuer")
	shared, err := leaseFolder(a, dir, func() (*issuers, error) {
		state, err := grantissuer.OpenState(dir, a.log)
		return &issuers{State: state}, err
	})
	if err != nil {
		return err
	}
	text, err := json.Marshal(a.Config)
	if err != nil {
		return err
	}
	config := grantissuer.Config{
		URL: a.PublicURL, EndpointURL: a.PublicURL, Catalog: a.running.upstreams,
		Policy: a.policy, PolicyDigest: fmt.Sprintf("%x", sha256.Sum256(text)), Stopping: caddy.Exiting, Log: a.log,
	}
	if a.Endpoint != nil {
		config.EndpointURL, config.Catalog, config.PeerSecret = a.Endpoint.URL, a.Endpoint.client(), a.Endpoint.secret
	}
	for _, u := range a.Upstreams {
		config.Upstreams = append(config.Upstreams, grantissuer.Upstream{Name: u.Name, Origin: u.URL})
	}
	issuer, err := grantissuer.New(config, shared.State)
	if err != nil {
		return err
	}
	shared.add(issuer)
	a.running.issuer, a.running.issuers = issuer, shared
	a.log.Info("grant issuer started", zap.String("url", a.PublicURL), zap.String("data_dir", dir), zap.String("version", version.Build))
	return nil
}

func (a *App) startEndpoints() error {
	dir, cacheSize := filepath.Join(a.DataDir, "endpoint"), cmp.Or(a.CacheSize, endpoint.DefaultCacheSize)
	state, err := leaseFolder(a, dir, func() (*endpoint.State, error) { return endpoint.OpenState(dir, cacheSize, a.log) })
	if err != nil {
		return err
	}
	state.SetCacheSize(cacheSize)
	verifier, reviewer, err := a.trustIssuer()
	if err != nil {
		return err
	}
	a.running.catalog = jsonhttp.Server{ServeMux: http.NewServeMux(), Log: a.log}
	if a.Issuer != nil && reviewer != nil {
		peer.ServeCatalog(a.running.catalog, a.Issuer.secret, a.running.upstreams)
	}
	var origins []string
	for _, u := range a.Upstreams {
		origins = append(origins, u.URL)
	}
	if len(a.handlers) == 0 {
		a.log.Warn("no site has the git_endpoint directive, so git cannot reach this gateway")
	}
	for _, h := range a.handlers {
		h.endpoint = endpoint.New(endpoint.Config{
			Verifier: verifier, Upstreams: a.running.upstreams, Reviewer: reviewer,
			Plain: h.Allow, Limits: h.limits(), Stopping: caddy.Exiting, Log: h.log,
		}, state)
		h.log.Info("git endpoint started", zap.String("url", a.PublicURL), zap.Strings("upstreams", origins),
			zap.String("max_push_size", humanize.IBytes(uint64(h.endpoint.Limits.PushSize))), zap.String("jwks_url", verifier.Issuer+grant.JWKSPath))
	}
	return nil
}

// trustIssuer returns how the endpoint checks the issuer's grants and, if it is gitgrant's, asks for reviews.
func (a *App) trustIssuer() (verifier grant.Verifier, reviewer review.Reviewer, err error) {
	verifier = grant.Verifier{Issuer: a.PublicURL, Audience: a.PublicURL}
	if a.Issuer == nil {
		verifier.Keys, err = endpoint.LocalKeys(a.running.issuer.JWKS())
		return verifier, a.running.issuers, err
	}
	if a.Issuer.secret != "" {
		reviewer = a.Issuer.client()
	}
	verifier.Issuer = a.Issuer.URL
	verifier.Keys, err = endpoint.RemoteKeys(a.ctx, a.Issuer.URL, a.Issuer.http, a.log)
	return verifier, reviewer, err
}

// Stop implements caddy.App.
func (a *App) Stop() error {
	if a.running.issuers != nil {
		a.running.issuers.remove(a.running.issuer)
	}
	return nil
}

// Cleanup implements caddy.CleanerUpper.
func (a *App) Cleanup() error { return a.running.update(func(r *running) { r.cleaned = true }) }

// serve runs the handler that route picks, or else the next one.
func (a *App) serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, route func() http.Handler) (err error) {
	<-a.running.ready.Done()
	if !errors.Is(context.Cause(a.running.ready), errStarted) {
		return caddyhttp.Error(http.StatusServiceUnavailable, errors.New("gitgrant did not start"))
	}
	own := route()
	if own == nil {
		return next.ServeHTTP(w, r)
	}
	// Requests outlive their config, so each keeps the shared state open.
	_ = a.running.update(func(r *running) { r.requests++ }) // releases nothing
	defer func() { err = a.running.update(func(r *running) { r.requests-- }) }()
	own.ServeHTTP(w, r)
	return nil
}

// update applies a change, and gives the leases back once nothing needs them.
func (r *running) update(change func(*running)) (err error) {
	r.mu.Lock()
	var leases []string
	if change(r); r.cleaned && r.requests == 0 {
		leases, r.leases = r.leases, nil
	}
	r.mu.Unlock()
	for _, key := range leases {
		_, deleteErr := pool.Delete(key)
		err = errors.Join(err, deleteErr)
	}
	return err
}
