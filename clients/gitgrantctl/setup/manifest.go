package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/transport"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

type permissions struct {
	Metadata     string `json:"metadata"`
	Contents     string `json:"contents"`
	Issues       string `json:"issues,omitempty"`
	PullRequests string `json:"pull_requests,omitempty"`
	Workflows    string `json:"workflows,omitempty"`
	Properties   string `json:"organization_custom_properties,omitempty"`
}

type manifest struct {
	Name        string      `json:"name"`
	URL         string      `json:"url"`
	RedirectURL string      `json:"redirect_url"`
	Public      bool        `json:"public"`
	Permissions permissions `json:"default_permissions"`
}

type createdApp struct {
	ClientID string `json:"client_id"`
	PEM      string `json:"pem"`
	URL      string `json:"html_url"`
	Owner    struct {
		Login string `json:"login"`
	} `json:"owner"`
}

func (a createdApp) installURL() string { return a.URL + "/installations/new" }

func (o Options) manifest(redirect string) manifest {
	m := manifest{Name: fmt.Sprintf("gitgrant-%.25s", cmp.Or(o.Org, o.User)), URL: o.URL, RedirectURL: redirect, Permissions: permissions{Metadata: "read", Contents: "write"}}
	if o.Tools {
		m.Permissions.Issues, m.Permissions.PullRequests = "write", "write"
	}
	if o.Workflows {
		m.Permissions.Workflows = "write"
	}
	if o.Properties {
		m.Permissions.Properties = "read"
	}
	return m
}

var pages = template.Must(template.New("").Parse(`<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>gitgrant setup</title>
{{if .Manifest}}<h1>Create the GitHub App</h1><p>GitHub shows what it asks for before you confirm.</p>
<form method="post" action="{{.URL}}"><input type="hidden" name="manifest" value="{{.Manifest}}"><button autofocus>Continue to GitHub</button></form>
{{else}}<h1>The App is created</h1><p><a href="{{.URL}}">Install it</a> on the repositories that agents may use. Your terminal has the next steps.</p>{{end}}`))

type page struct{ URL, Manifest string }

// createApp serves the two pages of the flow on loopback. Their path is secret, so no other page or account can drive it.
func (o Options) createApp(ctx context.Context, out io.Writer) (createdApp, error) {
	ca, err := apiclient.ReadCA(o.CAFile)
	if err != nil {
		return createdApp{}, err
	}
	client, err := transport.NewClient(ca)
	if _, urlErr := baseurl.ParseOrigin("http://" + o.Listen); err != nil || urlErr != nil {
		return createdApp{}, cmp.Or(err, errors.New("--listen takes a loopback address, such as 127.0.0.1:8418"))
	}
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return createdApp{}, err
	}
	state := rand.Text()
	base, create := "http://"+listener.Addr().String(), "/settings/apps/new?state="+state
	if o.Org != "" {
		create = "/organizations/" + o.Org + create
	}
	text, err := json.Marshal(o.manifest(base + "/created"))
	if err != nil {
		return createdApp{}, err
	}
	mux, created := http.NewServeMux(), make(chan createdApp, 1)
	mux.HandleFunc("GET /"+state, func(w http.ResponseWriter, _ *http.Request) {
		_ = pages.Execute(w, page{o.GitHub + create, string(text)})
	})
	mux.HandleFunc("GET /created", func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.FormValue("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the setup that is running.", http.StatusForbidden)
			return
		}
		app, err := o.convert(ctx, client, r.FormValue("code"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		_ = pages.Execute(w, page{URL: app.installURL()})
		created <- app
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // it only lets the last page out
	}()
	fmt.Fprintf(out, "Open %s/%s in a browser that is signed in to GitHub.\n", base, state)
	select {
	case app := <-created:
		return app, nil
	case <-time.After(time.Hour):
	case <-ctx.Done():
	}
	return createdApp{}, errors.New("stopped before GitHub created the App; run setup again")
}

func (o Options) convert(ctx context.Context, client *http.Client, code string) (app createdApp, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, baseurl.GitHubAPI(o.GitHub)+"/app-manifests/"+url.PathEscape(code)+"/conversions", nil)
	if err != nil {
		return app, err
	}
	req.Header.Set("Accept", "application/vnd.github+json")
	req.Header.Set("User-Agent", "gitgrant/"+version.Build)
	resp, err := client.Do(req)
	if err != nil {
		return app, fmt.Errorf("cannot reach GitHub's API (%w); reload this page to try again", errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusCreated || json.NewDecoder(resp.Body).Decode(&app) != nil || app.PEM == "" {
		return app, fmt.Errorf("got %s from GitHub in place of the App's key; reload this page, or run setup again", resp.Status)
	}
	return app, nil
}
