package stack

import (
	"bytes"
	"context"
	_ "embed"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"text/template"

	"github.com/gitgrant/gitgrant/tests/standin"
)

// DemoPolicy holds the demo's roles, users and rules.
//
//go:embed policy.caddy
var DemoPolicy string

// OpenPolicy is DemoPolicy with roles that cover every repository.
var OpenPolicy = strings.Replace(DemoPolicy, "push property", "fetch acme/*\n\tpush acme/*\n\tpush property", 1)

//go:embed Caddyfile.tmpl
var caddyfileText string

var caddyfile = template.Must(template.New("").Parse(caddyfileText))

const appCredential = "github_app {\n\tclient_id " + standin.ClientID + "\n\tprivate_key {file.app.pem}\n}"

// Caddy is one run of the real Caddy build. Its text fields are parts of its Caddyfile.
type Caddy struct {
	Name                 string // of its folder, log and socket
	URL, Listen          string
	Alias                string // one more address of the site
	Upstream             string
	Peer, PeerSecret     string
	Credential           string
	Global, Policy, Site string
	Store                string

	Extra Env // more variables

	*Process
	stack *Stack
}

// NewCaddy returns a gateway that is not yet running.
func (s *Stack) NewCaddy(name string) (*Caddy, error) {
	listen, err := FreeAddr()
	c := &Caddy{
		Name: name, URL: "https://" + listen, Listen: listen, Upstream: s.GitURL, Credential: appCredential,
		Site: "git_grant_issuer\ngit_endpoint", stack: s,
	}
	return c, err
}

// Env returns Caddy's environment.
func (c *Caddy) Env() Env {
	return c.stack.Base.With("DATABASE_URL=" + c.stack.Postgres).With(c.Extra...)
}

// Caddyfile returns the path of the configuration.
func (c *Caddy) Caddyfile() string {
	if c.Name == "gateway" {
		return c.stack.Path("Caddyfile")
	}
	return c.stack.Path("Caddyfile." + c.Name)
}

func (c *Caddy) write() error {
	parts := *c
	for text, depth := range map[*string]int{&parts.Credential: 3, &parts.Policy: 2, &parts.Global: 1, &parts.Site: 1} {
		*text = strings.ReplaceAll(strings.TrimSpace(*text), "\n", "\n"+strings.Repeat("\t", depth))
	}
	var text bytes.Buffer
	if err := caddyfile.Execute(&text, parts); err != nil {
		return err
	}
	return os.WriteFile(c.Caddyfile(), bytes.ReplaceAll(text.Bytes(), []byte("\t\t\n"), []byte("\n")), 0o600)
}

// Start writes the Caddyfile and runs Caddy on it.
func (c *Caddy) Start() (err error) {
	if err := c.write(); err != nil {
		return err
	}
	cmd := c.Env().Command(context.Background(), c.stack.Dir, "caddy", "run", "--config", c.Caddyfile())
	c.Process, err = c.stack.StartProcess(cmd, c.stack.Path(c.Name+".log"), func() error {
		// Any answer shows that TLS and the gitgrant app are both up.
		resp, err := c.stack.HTTP.Get("https://" + c.Listen + "/git/")
		if err == nil {
			resp.Body.Close()
		}
		return err
	})
	return err
}

// Run writes the Caddyfile anew and runs a command of Caddy's on it, such as reload or validate.
func (c *Caddy) Run(command string, args ...string) error {
	if err := c.write(); err != nil {
		return err
	}
	_, err := c.Env().Run(c.stack.Dir, "caddy", append([]string{command, "--config", c.Caddyfile()}, args...)...)
	return err
}

// Profile reads one of Go's profiles from Caddy's admin socket.
func (c *Caddy) Profile(name string) ([]byte, error) {
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", c.stack.Path(c.Name+".sock"))
	}
	resp, err := (&http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}).Get("http://127.0.0.1/debug/pprof/" + name)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
