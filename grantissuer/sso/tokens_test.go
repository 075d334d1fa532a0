package sso

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// answer is what a token endpoint says.
type answer struct {
	status int
	code   string
}

// tokenEndpoint is a provider that knows its client by one way of sending the secret.
type tokenEndpoint struct {
	offered    []string // in discovery
	inHeader   bool     // the way that the client is registered for
	wrongStyle answer
	refresh    answer
}

func (e tokenEndpoint) start(t *testing.T, calls *atomic.Int64) *Provider {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	offered, _ := json.Marshal(e.offered)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		const document = `{"issuer":%q,"token_endpoint":"%[1]s/token","token_endpoint_auth_methods_supported":%s}`
		fmt.Fprintf(w, document, server.URL, offered)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		reply := e.refresh
		if _, _, inHeader := r.BasicAuth(); inHeader != e.inHeader {
			reply = e.wrongStyle
		}
		w.Header().Set("Content-Type", "application/json")
		if r.FormValue("refresh_token") == "good" && reply == e.refresh {
			fmt.Fprint(w, `{"access_token":"a","token_type":"bearer"}`)
			return
		}
		w.WriteHeader(reply.status)
		fmt.Fprintf(w, `{"error":%q}`, reply.code)
	})
	return &Provider{Issuer: Issuer{URL: server.URL, HTTP: server.Client()}, ClientID: "id", ClientSecret: "secret"}
}

func TestRefreshReadsTheAnswerAboutThePerson(t *testing.T) {
	basic, both := []string{"client_secret_basic"}, []string{"client_secret_basic", "client_secret_post"}
	badClient, badRequest := answer{401, invalidClient}, answer{400, invalidRequest}
	badGrant, down := answer{400, invalidGrant}, answer{503, "temporarily_unavailable"}
	failed := answer{500, invalidRequest}
	for name, c := range map[string]struct {
		endpoint tokenEndpoint
		want     error // nil for a failure that says nothing of the person
		calls    int64
	}{
		"a revoked token at Dex":             {tokenEndpoint{both, true, badRequest, badRequest}, ErrGone, 2},
		"a failed connector at Dex":          {tokenEndpoint{basic, true, badClient, failed}, ErrUnconfirmed, 1},
		"a client registered for the header": {tokenEndpoint{both, true, badClient, badGrant}, ErrGone, 2},
		"a client registered for the form":   {tokenEndpoint{both, false, badClient, badRequest}, ErrGone, 2},
		"discovery names one style":          {tokenEndpoint{both[1:], false, badClient, badGrant}, ErrGone, 1},
		"discovery names none":               {tokenEndpoint{nil, false, badClient, badGrant}, ErrGone, 2},
		"an outage":                          {tokenEndpoint{both, true, badClient, down}, nil, 2},
		"an outage behind a refused style":   {tokenEndpoint{both, false, badRequest, down}, ErrUnconfirmed, 2},
		"a wrong secret":                     {tokenEndpoint{both, true, badClient, badClient}, nil, 2},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			_, err := c.endpoint.start(t, &calls).Refresh(t.Context(), "subject", "refused")
			aboutPerson := errors.Is(err, ErrGone) || errors.Is(err, ErrUnconfirmed)
			if err == nil || aboutPerson != (c.want != nil) || aboutPerson && !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			if calls.Load() != c.calls {
				t.Errorf("%d calls, want %d", calls.Load(), c.calls)
			}
		})
	}
}

// Once the style is known, a refusal of the other one cannot be taken for a word about the person.
func TestAcceptedStyleIsKept(t *testing.T) {
	var calls atomic.Int64
	p := tokenEndpoint{nil, false, answer{400, invalidRequest}, answer{503, ""}}.start(t, &calls)
	_, _ = p.Refresh(t.Context(), "subject", "good") // it gets a token, though with no claims
	calls.Store(0)
	_, err := p.Refresh(t.Context(), "subject", "refused")
	if errors.Is(err, ErrGone) || errors.Is(err, ErrUnconfirmed) || calls.Load() != 1 {
		t.Fatalf("got %v after %d calls", err, calls.Load())
	}
}
