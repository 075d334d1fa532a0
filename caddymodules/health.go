package caddymodules

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// Routes for balancers and orchestrators. Both handlers serve them.
const (
	healthPath = "/gitgrant/health" // the process answers
	readyPath  = "/gitgrant/ready"  // it could serve a push now
)

// readiness answers from a recent check, so that asking costs a stranger's target little.
type readiness struct {
	check rate.Sometimes
	ready atomic.Bool
}

func (a *App) healthRoute(r *http.Request) http.HandlerFunc {
	if r.URL.Path != healthPath && r.URL.Path != readyPath {
		return nil
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if r.URL.Path == readyPath && !a.isReady() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

func (a *App) isReady() bool {
	r := &a.running.readiness
	r.check.Do(func() {
		ctx, cancel := context.WithTimeout(a.ctx, 2*time.Second)
		defer cancel()
		var err error
		if a.running.issuer != nil {
			err = a.running.issuer.Ready(ctx)
		}
		if a.running.endpoint != nil && err == nil {
			err = a.running.endpoint.Ready(ctx)
		}
		if r.ready.Swap(err == nil) && err != nil {
			a.log.Warn("not ready", zap.Error(err))
		}
	})
	return r.ready.Load() && !caddy.Exiting()
}
