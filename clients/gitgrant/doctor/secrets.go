package doctor

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
)

const ownAccount = "run the gateway under an account of its own, as `gitgrantctl setup --system` arranges, " +
	"and agents under one without root"

// checkGatewaySecrets fails where an agent could approve itself or take the App's key. The gateway
// says where its secrets are, so the current folder does not matter.
func (e *exam) checkGatewaySecrets() {
	const check = "gateway secrets"
	if stored, err := machine.Load(string(e.home)); err == nil && e.status.Machine == "" { // the service is down
		e.status.GatewayHost = stored.GatewayHost
	}
	host, before := e.status.GatewayHost, len(e.findings)
	for _, path := range append(usualSecretFiles(), host.SecretFiles...) {
		if canRead(path) {
			e.note(Fail, check, "this account can read "+path, ownAccount)
		}
	}
	const policy = ", and so replace the policy"
	if canUseSocket(host.AdminSocket) {
		e.note(Fail, check, "this account can use Caddy's admin socket "+host.AdminSocket+policy, ownAccount)
	}
	if name, _ := os.Hostname(); host.AdminPort != "" && name == host.Name {
		e.note(Fail, check, "any account here can use Caddy's admin API at "+host.AdminPort+policy,
			"put it on a socket, with `admin unix//run/gitgrant/admin.sock|0600` in the Caddyfile")
	}
	if len(e.findings) == before {
		e.ok(check, "this account can open none")
		return
	}
	e.reach = append(e.reach, "the gateway's secrets")
}

func usualSecretFiles() []string {
	home, _ := os.UserHomeDir() // without one, nothing is found there
	paths := []string{"/etc/gitgrant/app.pem"}
	for _, data := range []string{
		"/var/lib/gitgrant-gateway",
		filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share")), "caddy", "gitgrant"),
		filepath.Join(home, "Library", "Application Support", "Caddy", "gitgrant"),
	} {
		issuer := filepath.Join(data, "issuer")
		paths = append(paths, filepath.Join(issuer, "admin.token"), filepath.Join(issuer, "gitgrant.db"))
	}
	return paths
}

func canRead(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	file.Close()
	return true
}

// canUseSocket makes no connection. Opening a socket always fails, but for want of permission first.
func canUseSocket(path string) bool {
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return false
	}
	_, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	return !errors.Is(err, os.ErrPermission)
}
