package caddymodules

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/golang-jwt/jwt/v5"

	"github.com/gitgrant/gitgrant/endpoint/forge/githubapp"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

func init() {
	caddy.RegisterModule(new(GitHubApp))
	caddy.RegisterModule(new(Token))
}

// GitHubApp is the credential for github.com, GHE.com and Enterprise Server.
type GitHubApp struct {
	// ClientID may also be the App's numeric id.
	ClientID string `json:"client_id"`
	// PrivateKey is PEM, usually through {file.PATH}.
	PrivateKey string `json:"private_key"`
	// APIURL defaults to the API of the upstream's host.
	APIURL string `json:"api_url,omitempty"`
	// Accounts are the organisations and users whose installations count. Default: all.
	Accounts []string `json:"accounts,omitempty"`
}

// CaddyModule implements caddy.Module.
func (*GitHubApp) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "gitgrant.credentials.github_app", New: func() caddy.Module { return new(GitHubApp) }}
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	github_app {
//		client_id ID
//		private_key {file.PATH}
//		api_url URL
//		accounts NAME...
//	}
func (g *GitHubApp) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	return parseDirective(d, options{
		"client_id":   text(&g.ClientID).required(),
		"private_key": text(&g.PrivateKey).required(),
		"api_url":     value(&g.APIURL, baseurl.Parse),
		"accounts":    list(&g.Accounts),
	})
}

// Credential implements CredentialModule.
func (g *GitHubApp) Credential(origin string, client *http.Client) (upstream.Credential, string, error) {
	id, idErr := resolve("client_id", g.ClientID)
	pem, pemErr := resolve("private_key", g.PrivateKey)
	api, apiErr := baseurl.Parse(cmp.Or(g.APIURL, baseurl.GitHubAPI(origin)))
	if err := errors.Join(idErr, pemErr, apiErr); err != nil {
		return nil, "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(pem))
	if err != nil {
		return nil, "", errors.New("private_key is not an RSA key in PEM: write it as {file./path/to/key.pem}")
	}
	return &githubapp.App{ClientID: id, Key: key, API: api, Accounts: g.Accounts, HTTP: client}, id + pem, nil
}

// Token is the credential for any forge that speaks git over HTTP.
type Token struct {
	Secret string `json:"secret"`
	// Username defaults to x-access-token.
	Username string   `json:"username,omitempty"`
	Repos    []string `json:"repos"`
}

// CaddyModule implements caddy.Module.
func (*Token) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "gitgrant.credentials.token", New: func() caddy.Module { return new(Token) }}
}

// UnmarshalCaddyfile implements caddyfile.Unmarshaler.
//
//	token {
//		secret {env.NAME}
//		username NAME
//		repos OWNER/NAME...
//	}
func (t *Token) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	checked := func(name string) (string, error) { _, err := reponame.Parse(name); return name, err }
	return parseDirective(d, options{
		"secret":   text(&t.Secret).required(),
		"username": text(&t.Username),
		"repos":    values(&t.Repos, checked).required(),
	})
}

// Credential implements CredentialModule.
func (t *Token) Credential(string, *http.Client) (upstream.Credential, string, error) {
	secret, err := resolve("secret", t.Secret)
	static := upstream.Static{Token: upstream.Token{User: cmp.Or(t.Username, "x-access-token"), Secret: secret}}
	for _, typed := range t.Repos {
		name, nameErr := reponame.Parse(typed)
		static.Repos, err = append(static.Repos, name), errors.Join(err, nameErr)
	}
	return static, secret, err
}

var (
	_ CredentialModule      = (*GitHubApp)(nil)
	_ caddyfile.Unmarshaler = (*GitHubApp)(nil)
	_ CredentialModule      = (*Token)(nil)
	_ caddyfile.Unmarshaler = (*Token)(nil)
)
