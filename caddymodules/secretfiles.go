package caddymodules

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

// host says where this Caddy keeps what no agent may reach, for `gitgrant doctor` on the same machine.
func (a *App) host() api.GatewayHost {
	host := api.GatewayHost{SecretFiles: []string{filepath.Join(a.issuerDir(), "admin.token")}}
	host.Name, _ = os.Hostname() // without one, the files are still checked
	if a.store.File != "" {
		host.SecretFiles = append(host.SecretFiles, a.store.File)
	}
	secrets := []string{a.Postgres}
	for _, u := range a.Upstreams {
		secrets = append(secrets, u.secretSource)
	}
	if a.Endpoint != nil {
		secrets = append(secrets, a.Endpoint.Secret)
	}
	for _, secret := range secrets {
		if path, ok := strings.CutPrefix(secret, "{file."); ok {
			host.SecretFiles = append(host.SecretFiles, absolute(strings.TrimSuffix(path, "}")))
		}
	}
	admin, err := caddy.ParseNetworkAddress(caddy.NewReplacer().ReplaceAll(a.running.adminAddress, ""))
	switch {
	case err != nil, a.running.adminAddress == "":
	case admin.IsUnixNetwork():
		path, _, _ := strings.Cut(admin.Host, "|") // the socket's mode follows
		host.AdminSocket = absolute(path)
	default:
		host.AdminPort = a.running.adminAddress
	}
	return host
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// adminAddressOf returns where a Caddyfile has Caddy's admin API listen, or "" where that is off.
func adminAddressOf(helper httpcaddyfile.Helper) string {
	if admin, ok := helper.Option("admin").(*caddy.AdminConfig); ok {
		return admin.Listen
	}
	return caddy.DefaultAdminListen
}
