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
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/grantissuer"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/peer"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// runningIssuer is what the handlers, the health check and the metrics need of an issuer.
type runningIssuer interface {
	Route(*http.Request) http.Handler
	Ready(context.Context) error
	OpenRequests(context.Context) (int64, error)
	Retire()
}

// running is what a started App holds.
type running struct {
	// The HTTP app may start first. ready ends with errStarted after Start, or else with the config.
	ready   context.Context
	endWait context.CancelCauseFunc

	upstreams upstream.Set
	issuer    runningIssuer      // nil where it runs elsewhere
	endpoint  *endpoint.Endpoint // answers the issuer and the health check; each site has its own for git
	forIssuer jsonhttp.Server    // the endpoint's routes for an issuer elsewhere
	readiness readiness
	// adminAddress is that of Caddy's admin API, as the issuer's handler gives it.
	adminAddress string

	mu       sync.Mutex
	leases   []string // keys in the pool
	requests int
	cleaned  bool
}

var errStarted = errors.New("started")

func (r *running) started() bool { return errors.Is(context.Cause(r.ready), errStarted) }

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
	if err := a.startParts(); err != nil {
		return err
	}
	a.running.readiness.check.Interval = time.Second / 2
	a.running.endWait(errStarted)
	return nil
}

// startParts starts the issuer last, since that puts its policy in force and cannot be taken back.
func (a *App) startParts() (err error) {
	var state *grantissuer.State
	if a.Issuer == nil {
		dir := a.issuerDir()
		state, err = leaseFolder(a, dir, func() (*grantissuer.State, error) {
			return grantissuer.OpenState(a.ctx, dir, a.store, a.log)
		})
		if err != nil {
			return err
		}
		if state.Location() != a.store {
			return errors.New("the store cannot change in a reload: restart Caddy")
		}
	}
	if a.Endpoint == nil {
		err = a.startEndpoints(state)
	}
	if err != nil || state == nil {
		return err
	}
	return a.startIssuer(state)
}

func (a *App) startIssuer(state *grantissuer.State) error {
	text, err := json.Marshal([]any{a.Config, a.Workloads})
	if err != nil {
		return err
	}
	config := a.issuing
	config.URL, config.Policy, config.PolicyDigest = a.PublicURL, a.policy, fmt.Sprintf("%x", sha256.Sum256(text))
	config.Limits, config.Retention = a.Limits.Limits, time.Duration(a.Retention)
	config.Host = a.host()
	config.Observer, config.Stopping, config.Log = a.startObserver(), caddy.Exiting, a.log
	if a.Endpoint != nil {
		var names []string
		for _, u := range a.Upstreams {
			names = append(names, u.Name)
		}
		config.EndpointURL, config.PeerSecret = a.Endpoint.URL, a.Endpoint.secret
		config.Forge = a.Endpoint.client().FollowListings(a.ctx, names)
	} else {
		config.EndpointURL, config.Forge = a.PublicURL, a.running.endpoint.Forge()
	}
	for _, u := range a.Upstreams {
		config.Upstreams = append(config.Upstreams, grantissuer.Upstream{Name: u.Name, Origin: u.URL})
	}
	issuer, err := grantissuer.New(a.ctx, config, state)
	if err != nil {
		return err
	}
	a.running.issuer = issuer
	a.log.Info("grant issuer started", zap.String("url", a.PublicURL), zap.String("console", a.PublicURL+api.ConsolePath),
		zap.Stringer("store", a.store), zap.String("version", version.Build))
	return nil
}

// startEndpoints takes the state of an issuer in this process, or nil.
func (a *App) startEndpoints(local *grantissuer.State) error {
	dir, cacheSize := filepath.Join(a.DataDir, "endpoint"), cmp.Or(a.CacheSize, endpoint.DefaultCacheSize)
	state, err := leaseFolder(a, dir, func() (*endpoint.State, error) { return endpoint.OpenState(dir, cacheSize, a.log) })
	if err != nil {
		return err
	}
	state.SetCacheSize(cacheSize)
	config := endpoint.Config{Upstreams: a.running.upstreams, Stopping: caddy.Exiting, Observe: observeRequest, Log: a.log}
	if config.Verifier, config.Issuer, err = a.trustIssuer(local); err != nil {
		return err
	}
	var origins []string
	for _, u := range a.Upstreams {
		origins = append(origins, u.URL)
	}
	if len(a.handlers) == 0 {
		a.log.Warn("no site has the git_endpoint directive, so git cannot reach this gateway")
	}
	var siteLimits []limits.Limits
	for _, h := range a.handlers {
		site := config
		site.Plain, site.Limits, site.Log = h.Allow, h.limits().WithDefaults(), h.log
		h.endpoint = endpoint.New(site, state)
		siteLimits = append(siteLimits, site.Limits)
		h.log.Info("git endpoint started", zap.String("url", a.PublicURL), zap.Strings("upstreams", origins),
			zap.String("max_push_size", humanize.IBytes(uint64(site.Limits.PushSize))),
			zap.String("jwks_url", config.Verifier.Issuer+grant.JWKSPath))
	}
	// The issuer's calls come through no site, so a merge meets the limits of all of them.
	config.Limits = limits.Strictest(siteLimits)
	a.running.endpoint = endpoint.New(config, state)
	a.running.forIssuer = jsonhttp.Server{ServeMux: http.NewServeMux(), Log: a.log.Sugar()}
	if local == nil && config.Issuer != nil {
		peer.ServeForge(a.running.forIssuer, a.Issuer.secret, a.running.endpoint.Forge())
	}
	return nil
}

// trustIssuer returns how the endpoint checks the issuer's grants and, if it is gitgrant's, calls it.
func (a *App) trustIssuer(local *grantissuer.State) (verifier grant.Verifier, issuer review.Issuer, err error) {
	if local != nil {
		return grant.Verifier{Issuer: a.PublicURL, Audience: a.PublicURL, Keys: local.Key}, local.Reviewer(), nil
	}
	if a.Issuer.secret != "" {
		issuer = a.Issuer.client()
	}
	verifier = grant.Verifier{Issuer: a.Issuer.URL, Audience: a.PublicURL}
	verifier.Keys, err = endpoint.RemoteKeys(a.ctx, a.Issuer.URL, a.Issuer.http, a.log)
	return verifier, issuer, err
}

// Stop implements caddy.App.
func (a *App) Stop() error {
	if a.running.issuer != nil {
		a.running.issuer.Retire()
	}
	return nil
}

// Cleanup implements caddy.CleanerUpper.
func (a *App) Cleanup() error { return a.running.update(func(r *running) { r.cleaned = true }) }

// serve runs the handler that route picks, or else the next one.
func (a *App) serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, route func() http.Handler) (err error) {
	<-a.running.ready.Done()
	if !a.running.started() {
		return caddyhttp.Error(http.StatusServiceUnavailable, errors.New("gitgrant did not start"))
	}
	own := route()
	if health := a.healthRoute(r); health != nil {
		own = health
	}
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
