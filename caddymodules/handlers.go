package caddymodules

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/receive"
	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
)

type handler interface {
	caddy.Module
	caddy.Provisioner
	caddyfile.Unmarshaler
	caddyhttp.MiddlewareHandler
}

func init() {
	for _, h := range []handler{new(EndpointHandler), new(IssuerHandler)} {
		info := h.CaddyModule()
		caddy.RegisterModule(h)
		httpcaddyfile.RegisterHandlerDirective(info.ID.Name(), func(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
			fresh := info.New().(handler)
			if issuer, ok := fresh.(*IssuerHandler); ok {
				issuer.AdminAddress = adminAddressOf(helper)
			}
			return fresh, fresh.UnmarshalCaddyfile(helper.Dispenser)
		})
		// Ahead of handle and route, which would otherwise take the request first.
		httpcaddyfile.RegisterDirectiveOrder(info.ID.Name(), httpcaddyfile.Before, "invoke")
	}
}

// IssuerHandler serves the issuer's API, keys and console, and passes other requests on.
type IssuerHandler struct {
	// AdminAddress repeats where Caddy's admin API listens, which a module cannot ask Caddy,
	// so that `gitgrant doctor` can check it. The Caddyfile's adapter sets it.
	AdminAddress string `json:"admin_address,omitempty"`

	app *App
}

// CaddyModule implements caddy.Module.
func (*IssuerHandler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.git_grant_issuer", New: func() caddy.Module { return new(IssuerHandler) }}
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler. The directive has no options.
func (*IssuerHandler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	if d.Next(); d.Next() {
		return d.Err("git_grant_issuer takes no options: put them in the gitgrant global option")
	}
	return nil
}

// Provision implements caddy.Provisioner.
func (h *IssuerHandler) Provision(ctx caddy.Context) (err error) {
	h.app, err = appOf(ctx)
	if err != nil {
		return err
	}
	if h.app.Issuer != nil {
		return errors.New("the issuer runs elsewhere: remove git_grant_issuer, or the issuer option")
	}
	h.app.running.adminAddress = h.AdminAddress
	return nil
}

func (h *IssuerHandler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	// Behind a balancer, trusted_proxies tells strangers apart.
	if address, ok := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string); ok {
		r = r.WithContext(identity.WithAddress(r.Context(), address))
	}
	return h.app.serve(w, r, next, func() http.Handler { return h.app.running.issuer.Route(r) })
}

// EndpointHandler serves git under /git/, and passes other requests on.
type EndpointHandler struct {
	// MaxPushSize caps the bytes of a pushed pack. Default 2 GiB.
	MaxPushSize int64 `json:"max_push_size,omitempty"`
	// MaxObjects caps the objects of a push. Default 1,000,000.
	MaxObjects int `json:"max_objects,omitempty"`
	// MaxObjectSize caps one unpacked object. Default 1 GiB.
	MaxObjectSize int64 `json:"max_object_size,omitempty"`
	// MaxInflatedSize caps the unpacked objects of a push together. Default 16 GiB.
	MaxInflatedSize int64 `json:"max_inflated_size,omitempty"`
	// MaxLFSSize caps the LFS objects of a push together, and one download. Default 5 GiB.
	MaxLFSSize int64 `json:"max_lfs_size,omitempty"`
	// InspectTimeout caps the inspection of a push. Default 10 minutes.
	InspectTimeout caddy.Duration `json:"inspect_timeout,omitempty"`
	// IdleTimeout is how long an upstream may stay silent. Default 2 minutes.
	IdleTimeout caddy.Duration `json:"idle_timeout,omitempty"`
	// Allow widens what passes behind an issuer that is not gitgrant's.
	Allow receive.PlainRules `json:"allow,omitzero"`

	app      *App
	log      *zap.Logger
	endpoint *endpoint.Endpoint
}

// CaddyModule implements caddy.Module.
func (*EndpointHandler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.git_endpoint", New: func() caddy.Module { return new(EndpointHandler) }}
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	git_endpoint {
//		max_push_size SIZE
//		max_objects COUNT
//		max_object_size SIZE
//		max_inflated_size SIZE
//		max_lfs_size SIZE
//		inspect_timeout DURATION
//		idle_timeout DURATION
//		allow force|delete|tags|workflows...
//		allow_secrets DETECTOR|FINGERPRINT...
//	}
func (h *EndpointHandler) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	switches := map[string]*bool{"force": &h.Allow.Force, "delete": &h.Allow.Delete, "tags": &h.Allow.Tags, "workflows": &h.Allow.Workflows}
	allow := func(word string) (string, error) {
		on := switches[strings.ToLower(word)]
		if on == nil {
			return "", fmt.Errorf("%q cannot be allowed: use force, delete, tags or workflows", word)
		}
		*on = true
		return word, nil
	}
	return parseDirective(d, options{
		"max_push_size":     size(&h.MaxPushSize),
		"max_objects":       count(&h.MaxObjects),
		"max_object_size":   size(&h.MaxObjectSize),
		"max_inflated_size": size(&h.MaxInflatedSize),
		"max_lfs_size":      size(&h.MaxLFSSize),
		"inspect_timeout":   duration(&h.InspectTimeout),
		"idle_timeout":      duration(&h.IdleTimeout),
		"allow":             values(new([]string), allow),
		"allow_secrets":     list(&h.Allow.Secrets),
	})
}

// Provision implements caddy.Provisioner.
func (h *EndpointHandler) Provision(ctx caddy.Context) (err error) {
	if h.app, err = appOf(ctx); err != nil {
		return err
	}
	widened := h.Allow.Force || h.Allow.Delete || h.Allow.Tags || h.Allow.Workflows || len(h.Allow.Secrets) > 0
	switch {
	case h.app.Endpoint != nil:
		return errors.New("the endpoint runs elsewhere: remove git_endpoint, or the endpoint option")
	case widened && (h.app.Issuer == nil || h.app.Issuer.Secret != ""):
		return errors.New("allow and allow_secrets apply only behind another issuer: with gitgrant's, write a rule")
	case min(h.MaxPushSize, int64(h.MaxObjects), h.MaxObjectSize, h.MaxInflatedSize, h.MaxLFSSize, int64(h.InspectTimeout), int64(h.IdleTimeout)) < 0:
		return errors.New("a limit is negative")
	}
	h.log, h.app.handlers = redact.Logger(ctx.Logger()), append(h.app.handlers, h)
	return nil
}

func (h *EndpointHandler) limits() limits.Limits {
	return limits.Limits{
		PushSize: h.MaxPushSize, Objects: h.MaxObjects, ObjectSize: h.MaxObjectSize, InflatedSize: h.MaxInflatedSize,
		LFSSize: h.MaxLFSSize, Transfers: h.app.Limits.Transfers, Spool: h.app.Limits.Spool,
		InspectTimeout: time.Duration(h.InspectTimeout), IdleTimeout: time.Duration(h.IdleTimeout),
	}
}

func (h *EndpointHandler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return h.app.serve(w, r, next, func() http.Handler {
		if strings.HasPrefix(r.URL.Path, endpoint.Prefix) {
			return h.endpoint
		}
		return h.app.running.forIssuer.Route(r)
	})
}
