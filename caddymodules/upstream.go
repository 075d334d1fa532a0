package caddymodules

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/peer"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/transport"
)

// Upstream is a forge.
type Upstream struct {
	URL string `json:"url"`
	// Name is what roles and the srv claim call it. Default: the URL's host.
	Name string `json:"name,omitempty"`
	// CAFile holds the only certificates to trust for it. Default: the system's.
	CAFile string `json:"ca_file,omitempty"`
	// CredentialRaw is left out where the endpoint runs elsewhere.
	CredentialRaw json.RawMessage `json:"credential,omitempty" caddy:"namespace=gitgrant.credentials inline_key=type"`

	http         *http.Client
	credential   upstream.Credential
	secretSource string // the credential's secret as configured, such as {file.PATH}
	fingerprint  string // of all that defines it, so that a reload keeps an unchanged one
}

// CredentialModule is a guest module in the gitgrant.credentials namespace.
type CredentialModule interface {
	// Credential also returns the secret that it resolved, whose change must be noticed.
	Credential(origin string, client *http.Client) (credential upstream.Credential, secret string, err error)
}

func (u *Upstream) check(needsCredential bool) (err error) {
	if u.URL, err = baseurl.ParseOrigin(u.URL); err != nil {
		return fmt.Errorf("upstream: %w", err)
	}
	u.Name = cmp.Or(u.Name, baseurl.Host(u.URL))
	switch {
	case needsCredential && u.CredentialRaw == nil:
		return fmt.Errorf("upstream %s has no credential: add a `github_app { … }` or `token { … }` block", u.Name)
	case !needsCredential && u.CredentialRaw != nil:
		return fmt.Errorf("upstream %s has a credential, but the endpoint runs elsewhere: keep the credential there alone", u.Name)
	}
	return nil
}

func (u *Upstream) provision(ctx caddy.Context) error {
	if u.CredentialRaw == nil {
		return nil
	}
	config := string(u.CredentialRaw)
	module, err := ctx.LoadModule(u, "CredentialRaw")
	if err != nil {
		return err
	}
	switch credential := module.(type) {
	case *GitHubApp:
		u.secretSource = credential.PrivateKey
	case *Token:
		u.secretSource = credential.Secret
	}
	var ca []byte
	if u.http, ca, err = httpClient(u.CAFile); err != nil {
		return err
	}
	var secret string
	u.credential, secret, err = module.(CredentialModule).Credential(u.URL, u.http)
	u.fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{u.Name, u.URL, config, secret, string(ca)})))
	return err
}

// Peer is the issuer or endpoint in another process.
type Peer struct {
	URL string `json:"url"`
	// Secret is shared by both sides. An issuer that is not gitgrant's has none.
	Secret string `json:"secret,omitempty"`
	CAFile string `json:"ca_file,omitempty"`

	http   *http.Client
	secret string
}

func (p *Peer) provision() (err error) {
	if p.URL, err = baseurl.Parse(p.URL); err != nil {
		return err
	}
	if p.http, _, err = httpClient(p.CAFile); err != nil || p.Secret == "" {
		return err
	}
	if p.secret, err = resolve("secret", p.Secret); err == nil && len(p.secret) < peer.MinSecret {
		err = fmt.Errorf("the secret is shorter than %d characters: make one with `openssl rand -hex 32`", peer.MinSecret)
	}
	return err
}

func (p *Peer) client() peer.Client {
	return peer.Client{HTTP: p.http, URL: p.URL, Authorize: jsonhttp.Bearer(p.secret)}
}

func httpClient(caFile string) (client *http.Client, ca []byte, err error) {
	if caFile != "" {
		if ca, err = os.ReadFile(caFile); err != nil {
			return nil, nil, fmt.Errorf("ca_file: %w", err)
		}
	}
	client, err = transport.NewClient(ca)
	return client, ca, err
}

// resolve reads {file.*} and {env.*}. Its error names a placeholder, but never a secret written out.
func resolve(option, value string) (string, error) {
	resolved, err := caddy.NewReplacer().ReplaceOrErr(value, true, true)
	if resolved = strings.TrimSpace(resolved); err != nil || resolved == "" {
		if !strings.HasPrefix(value, "{file.") && !strings.HasPrefix(value, "{env.") {
			value = "its value"
		}
		return "", fmt.Errorf("%s: %s is missing, unreadable or empty: check the path or variable", option, value)
	}
	return resolved, nil
}
