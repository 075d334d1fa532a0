// Package endpoint is the git resource server, and the only part that speaks to the upstream.
//
// This package reads a request's route, checks its grant and proof, and has the issuer admit it. Package receive then
// takes a push, and package upload serves a fetch. Package forge answers the issuer's own calls.
package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/exchange"
	"github.com/gitgrant/gitgrant/endpoint/forge"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/receive"
	"github.com/gitgrant/gitgrant/endpoint/repository"
	"github.com/gitgrant/gitgrant/endpoint/upload"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// Config is one configuration of an endpoint.
type Config struct {
	// Verifier's audience is the endpoint's own URL.
	Verifier  grant.Verifier
	Upstreams upstream.Set
	// Issuer is gitgrant's, which decides pushes and keeps single use for all endpoints. It is nil behind another.
	Issuer review.Issuer
	// Plain decides the pushes whose grant names its refs.
	Plain  receive.PlainRules
	Limits limits.Limits
	// Stopping reports that the process is shutting down, which ends held pushes.
	Stopping func() bool
	// Observe is told of each request, for metrics. The op is empty where no grant was shown.
	Observe func(op grant.Op, failed bool, took time.Duration)
	Log     *zap.Logger
}

// Endpoint serves one Config.
type Endpoint struct {
	config  Config
	state   *State
	receive *receive.Server
	upload  *upload.Server
	forge   forge.Forge
}

// New wires the parts of an endpoint to a configuration. Several endpoints may share one state.
func New(config Config, state *State) *Endpoint {
	config.Limits = config.Limits.WithDefaults()
	repositories := repository.Opener{
		Upstreams: config.Upstreams, Cache: state.repositories, Limits: config.Limits, Exempt: withoutPolicy,
	}
	if config.Issuer != nil {
		repositories.Exempt = config.Issuer.Exempt
	}
	return &Endpoint{
		config: config,
		state:  state,
		receive: &receive.Server{
			Repositories: repositories, Issuer: config.Issuer, Plain: config.Plain, Limits: config.Limits,
			Shares: &state.shares, TempFile: state.mirrors.TempFile, Stopping: config.Stopping, Log: config.Log,
		},
		upload: &upload.Server{Repositories: repositories, Packs: state.packs, Limits: config.Limits, Log: config.Log},
		forge:  forge.Forge{Upstreams: config.Upstreams, Repositories: repositories},
	}
}

// withoutPolicy is the exemption behind another issuer: no branch is a user's own, and no rule confines a secret.
func withoutPolicy(context.Context, review.ExemptionQuery) (review.Exemption, error) {
	return review.Exemption{SecretsMayMove: true}, nil
}

// Forge returns the endpoint as the issuer sees it.
func (e *Endpoint) Forge() forge.Forge { return e.forge }

// Ready reports why the endpoint could not take a push now.
func (e *Endpoint) Ready(ctx context.Context) error {
	file, err := e.state.mirrors.TempFile()
	if err != nil {
		return fmt.Errorf("make a spool file: %w", err)
	}
	defer file.Close()
	if _, err := file.WriteString("."); err != nil {
		return fmt.Errorf("write a spool file: %w", err)
	}
	if e.config.Issuer == nil {
		return nil
	}
	_, err = e.config.Issuer.Await(ctx, "")
	return err
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	// No header of the upstream's is passed on. These keep proxies from holding back wait lines.
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	to, known := parseRoute(r)
	x := &exchange.Exchange{Request: r, Response: w, Service: to.service}
	var err error = refusal.NotFound.Errorf("the gateway serves git fetch and push, and this is neither")
	if known {
		err = e.serve(x, to)
	}
	// Strangers must not fill the log.
	level, op := zap.DebugLevel, grant.Op("")
	if x.Claims != nil {
		level, op = zap.InfoLevel, x.Claims.Op
		x.Note(zap.String("grant_id", x.Claims.ID), zap.String("user", x.Claims.User), zap.String("op", string(op)))
	}
	took := time.Since(started)
	e.config.Observe(op, err != nil, took)
	x.Note(zap.String("repo", string(to.repo)), zap.Duration("duration", took), zap.Error(err))
	e.config.Log.Log(level, "git request", x.Notes()...)
	if err != nil {
		fail(x, err)
	}
}

func (e *Endpoint) serve(x *exchange.Exchange, to route) error {
	admission, err := e.authorize(x, to)
	if err != nil {
		return err
	}
	transfer := limits.Share{Transfers: 1}
	if err := e.state.shares.Take(x.Machine(), transfer, e.config.Limits); err != nil {
		return admission.confirmBefore(x.Context(), err)
	}
	defer e.state.shares.Give(x.Machine(), transfer)
	ctx, stop := admission.watch(x.Context())
	defer stop()
	x.Request, x.Admission = x.Request.WithContext(ctx), admission
	return admission.confirmBefore(ctx, e.dispatch(x, to))
}

// fail is the one place where the endpoint turns an error into HTTP.
func fail(x *exchange.Exchange, err error) {
	if x.Begun() {
		panic(http.ErrAbortHandler) // so that a cut answer cannot pass for a whole one
	}
	if refused, ok := errors.AsType[challenge](err); ok {
		x.Response.Header().Set("WWW-Authenticate", refused.header())
	}
	status := http.StatusInternalServerError
	if refused, ok := refusal.As(err); ok {
		status = jsonhttp.Status(refused.Kind)
	}
	http.Error(x.Response, exchange.Message(err), status)
}
