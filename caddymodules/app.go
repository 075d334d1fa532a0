// Package caddymodules wires gitgrant into Caddy: the gitgrant app, the
// git_endpoint and git_grant_issuer handlers, and their Caddyfile syntax.
package caddymodules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/grantissuer"
	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
)

func init() { caddy.RegisterModule(new(App)) }

// App is the gateway's configuration. By default it is both issuer and endpoint.
type App struct {
	// PublicURL is where clients reach this Caddy.
	PublicURL string `json:"public_url"`
	// DataDir holds the store, the first admin token and the mirrors. Default: gitgrant in Caddy's data folder.
	DataDir string `json:"data_dir,omitempty"`
	// CacheSize is the disk budget of mirrors and stored packs, in bytes. Default 20 GiB.
	CacheSize int64       `json:"cache_size,omitempty"`
	Upstreams []*Upstream `json:"upstreams"`
	policy.Config
	// Postgres is a connection string, usually through {env.NAME}. Default: SQLite in DataDir.
	Postgres string `json:"postgres,omitempty"`
	// Retention is how long audit records and ended requests are kept. Default: for ever.
	Retention caddy.Duration `json:"retention,omitempty"`
	// MachineLifetime is how long a key that agents can read lasts until its person renews it. Default 30 days.
	MachineLifetime caddy.Duration `json:"machine_lifetime,omitempty"`
	Limits          Limits         `json:"limits,omitzero"`
	OIDC            *OIDC          `json:"oidc,omitempty"`
	Workloads       []*Workload    `json:"workloads,omitempty"`
	Notify          []*Notify      `json:"notify,omitempty"`

	// Issuer, where set, runs elsewhere, and this Caddy is only the endpoint.
	Issuer *Peer `json:"issuer,omitempty"`
	// Endpoint, where set, runs elsewhere, and this Caddy is only the issuer.
	Endpoint *Peer `json:"endpoint,omitempty"`

	ctx    caddy.Context
	log    *zap.Logger
	policy *policy.Policy
	events *caddyevents.App
	// issuing is what provisioning has made of the issuer's options.
	issuing  grantissuer.Config
	store    store.Location
	handlers []*EndpointHandler
	running  running
}

// Limits keep one machine from starving the others.
type Limits struct {
	grantissuer.Limits
	// Transfers is how many may run at once, on each replica. Default 256.
	Transfers int `json:"transfers,omitempty"`
	// Spool is the disk that its pushes may take at once, on each replica. Default: two pushes of the largest size.
	Spool int64 `json:"spool,omitempty"`
}

// CaddyModule implements caddy.Module.
func (*App) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "gitgrant", New: func() caddy.Module { return new(App) }}
}

// Provision implements caddy.Provisioner. It touches neither disk state nor
// network, so `caddy validate` is safe beside a running gateway.
func (a *App) Provision(ctx caddy.Context) (err error) {
	a.ctx, a.log = ctx, redact.Logger(ctx.Logger())
	a.running.ready, a.running.endWait = context.WithCancelCause(ctx)
	if a.policy, err = a.check(); err != nil {
		return err
	}
	if err := a.locateStore(); err != nil {
		return err
	}
	for _, u := range a.Upstreams {
		if err := u.provision(ctx); err != nil {
			return fmt.Errorf("upstream %s: %w", u.Name, err)
		}
	}
	if peer := cmp.Or(a.Issuer, a.Endpoint); peer != nil {
		if err := peer.provision(); err != nil {
			return fmt.Errorf("%s: %w", peer.URL, err)
		}
	}
	if err := a.provisionIdentity(); err != nil {
		return err
	}
	if err := a.provisionNotify(); err != nil {
		return err
	}
	return a.provisionObserver()
}

func (a *App) issuerDir() string { return filepath.Join(a.DataDir, "issuer") }

func (a *App) locateStore() (err error) {
	if a.DataDir, err = caddy.NewReplacer().ReplaceOrErr(cmp.Or(a.DataDir, filepath.Join(caddy.AppDataDir(), "gitgrant")), true, true); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	if a.DataDir, err = filepath.Abs(a.DataDir); err != nil || a.Postgres == "" {
		a.store = store.InFolder(a.issuerDir())
		return err
	}
	if a.store.Postgres, err = resolve("store postgres", a.Postgres); err != nil {
		return err
	}
	return a.store.Check()
}

// check normalises and checks all that needs no file, for Caddyfile and JSON alike.
func (a *App) check() (_ *policy.Policy, err error) {
	switch {
	case a.PublicURL == "":
		return nil, errors.New("public_url is missing: add `public_url https://HOST`, where clients reach this server")
	case len(a.Upstreams) == 0:
		return nil, errors.New("there is no upstream: add `upstream https://github.com { … }`")
	case a.Issuer != nil && a.Endpoint != nil:
		return nil, errors.New("issuer and endpoint are both elsewhere: remove the one that runs here")
	case a.Endpoint != nil && a.Endpoint.Secret == "":
		return nil, errors.New("an endpoint elsewhere needs a shared secret: add `secret {file.PATH}` to both sides")
	case a.Issuer != nil && len(a.Roles)+len(a.Users)+len(a.Rules) > 0:
		return nil, errors.New("roles, users and rules have no effect at an endpoint alone: move them to the issuer's Caddyfile")
	case a.Issuer != nil && (a.Postgres != "" || a.OIDC != nil || a.Retention != 0 || len(a.Workloads)+len(a.Notify)+len(a.Groups) > 0):
		return nil, errors.New("store, retention, oidc, group, workload and notify have no effect at an endpoint alone: move them to the issuer's Caddyfile")
	case a.MachineLifetime < 0:
		return nil, errors.New("machine_lifetime is negative")
	case a.MachineLifetime != 0 && a.Issuer != nil:
		return nil, errors.New("machine_lifetime has no effect at an endpoint alone: move it to the issuer's Caddyfile")
	case len(a.Groups) > 0 && a.OIDC == nil:
		return nil, errors.New("groups come from an identity provider: add an `oidc URL { … }` block")
	case min(a.CacheSize, a.Limits.Spool, int64(a.Retention), int64(a.Limits.Rate), int64(a.Limits.Holds), int64(a.Limits.Transfers)) < 0:
		return nil, errors.New("cache_size, retention or a limit is negative")
	}
	if a.PublicURL, err = baseurl.ParseOrigin(a.PublicURL); err != nil {
		return nil, fmt.Errorf("public_url: %w", err)
	}
	var names, origins []string
	for _, u := range a.Upstreams {
		if err := u.check(a.Endpoint == nil); err != nil {
			return nil, err
		}
		if slices.Contains(names, u.Name) || slices.Contains(origins, u.URL) {
			return nil, fmt.Errorf("upstream %s is given twice: merge the two", u.Name)
		}
		names, origins = append(names, u.Name), append(origins, u.URL)
	}
	compiled, err := policy.Compile(a.Config, names)
	if err != nil {
		return nil, err
	}
	return compiled, a.checkWorkloads(compiled)
}

// appOf finds the app for a handler.
func appOf(ctx caddy.Context) (*App, error) {
	app, err := ctx.AppIfConfigured("gitgrant")
	if errors.Is(err, caddy.ErrNotConfigured) {
		return nil, errors.New("the gitgrant global option is missing: add a `gitgrant { … }` block at the top of the Caddyfile")
	}
	if err != nil {
		return nil, err
	}
	return app.(*App), nil
}

var (
	_ caddy.App          = (*App)(nil)
	_ caddy.Provisioner  = (*App)(nil)
	_ caddy.CleanerUpper = (*App)(nil)
)
