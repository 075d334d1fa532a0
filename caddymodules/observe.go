package caddymodules

import (
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

// The counters outlive a reload, and join each new registry. No label holds a user's text.
var (
	recordsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "gitgrant_audit_records_total", Help: "Audit records that this replica wrote.",
	}, []string{"event", "op", "verdict"})
	notificationsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "gitgrant_notifications_total", Help: "Attempts to send a notification.",
	}, []string{"delivered"})
	requestSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "gitgrant_git_request_duration_seconds", Help: "Requests to the git endpoint, holds included.", Buckets: prometheus.ExponentialBuckets(0.005, 4, 9),
	}, []string{"op", "failed"})
)

func (a *App) provisionObserver() error {
	events, err := a.ctx.App("events")
	if err != nil {
		return err
	}
	a.events = events.(*caddyevents.App)
	open := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "gitgrant_open_requests", Help: "Requests that wait for people."}, func() float64 {
		if a.running.started() && a.running.issuer != nil {
			ctx, cancel := context.WithTimeout(a.ctx, 2*time.Second)
			defer cancel()
			if count, err := a.running.issuer.OpenRequests(ctx); err == nil {
				return float64(count)
			}
		}
		return math.NaN()
	})
	for _, collector := range []prometheus.Collector{recordsTotal, notificationsTotal, requestSeconds, open} {
		registerErr := a.ctx.GetMetricsRegistry().Register(collector)
		err = errors.Join(err, registerErr)
	}
	return err
}

func observeRequest(op grant.Op, failed bool, took time.Duration) {
	requestSeconds.WithLabelValues(string(op), strconv.FormatBool(failed)).Observe(took.Seconds())
}

// observer queues events, because Caddy runs their handlers in line and a slow one must not hold up a push.
type observer struct {
	app   *App
	queue chan api.Entry
}

func (a *App) startObserver() observer {
	o := observer{a, make(chan api.Entry, 1024)}
	go func() {
		for {
			select {
			case <-a.ctx.Done():
				return
			case e := <-o.queue:
				a.events.Emit(a.ctx, eventName(e), map[string]any{
					"id": e.ID, "user": e.User, "machine": e.Machine, "repo": string(e.Repo), "op": string(e.Op), "request": e.Request, "by": e.By,
				})
			}
		}
	}()
	return o
}

func eventName(e api.Entry) string { return "gitgrant_" + string(e.Event) }

func (o observer) Recorded(e api.Entry) {
	recordsTotal.WithLabelValues(string(e.Event), string(e.Op), string(e.Disposition())).Inc()
	if o.app.events.ShouldEmit(eventName(e)) {
		select {
		case o.queue <- e:
		default: // the audit chain still has it
		}
	}
}

func (observer) Notified(delivered bool) {
	notificationsTotal.WithLabelValues(strconv.FormatBool(delivered)).Inc()
}
