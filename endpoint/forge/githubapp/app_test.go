package githubapp_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/endpoint/forge/githubapp"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

const apiURL = "https://api.test"

// github is an API in memory, with one installation that has two repositories. The tests run on synctest's clock.
type github struct {
	mints    []string // the body of each request for a token
	calls    int
	repoCall http.HandlerFunc
}

func (g *github) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	switch r.URL.Path {
	case "/app/installations":
		fmt.Fprint(w, `[{"id":7,"account":{"login":"acme"},"target_type":"Organization"}]`)
	case "/app/installations/7/access_tokens":
		body, _ := io.ReadAll(r.Body)
		g.mints = append(g.mints, strings.TrimSpace(string(body)))
		expires := time.Now().Add(time.Hour).Format(time.RFC3339)
		fmt.Fprintf(w, `{"token":"token-%d","expires_at":%q}`, len(g.mints), expires)
	case "/installation/repositories":
		fmt.Fprint(w, `{"repositories":[{"id":1,"full_name":"acme/app"},{"id":2,"full_name":"acme/other"}]}`)
	default:
		g.calls++
		g.repoCall(w, r)
	}
	resp := w.Result()
	resp.Request = r
	return resp, nil
}

var (
	app       = []review.Repo{{ID: "1", Name: "acme/app"}}
	readPulls = upstream.Permissions{PullRequests: upstream.MayRead}
)

// get calls a URL through a transport that is narrowed to reading the pull requests of acme/app.
func get(t *testing.T, set upstream.Set, url string) (*http.Response, error) {
	api, err := set.API(t.Context(), "github", app, readPulls)
	if err != nil {
		t.Fatal(err)
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	return api.Transport.RoundTrip(req)
}

func withApp(t *testing.T, test func(*testing.T, *github, upstream.Set)) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		g := &github{repoCall: func(http.ResponseWriter, *http.Request) {}}
		client := &http.Client{Transport: g}
		credential := &githubapp.App{ClientID: "id", Key: key, API: apiURL, HTTP: client}
		u := upstream.New("github", "https://git.test", client, credential, zap.NewNop())
		defer u.Close()
		synctest.Wait() // for the first listing
		g.mints = nil
		test(t, g, upstream.Set{"github": u})
	})
}

func TestTransportIsNarrowedAndShowsNoToken(t *testing.T) {
	withApp(t, func(t *testing.T, g *github, set upstream.Set) {
		for range 2 {
			resp, err := get(t, set, apiURL+"/repos/acme/app/pulls")
			if err != nil || resp.Request.Header.Get("Authorization") != "" {
				t.Fatalf("got %v, %v", resp, err)
			}
		}
		const want = `[{"repository_ids":[1],"permissions":{"pull_requests":"read"}}]`
		if got := fmt.Sprint(g.mints); got != want {
			t.Errorf("minted %s, want %s", got, want)
		}
		if _, err := get(t, set, apiURL+".example/repos"); err == nil || g.calls != 2 {
			t.Errorf("a URL outside the API: got %v after %d calls", err, g.calls)
		}
		if _, err := set.API(t.Context(), "github", nil, readPulls); err == nil {
			t.Error("there is a transport without a repository")
		}
		if _, err := set.API(t.Context(), "github", app, upstream.Permissions{}); err == nil {
			t.Error("there is a transport without a permission")
		}
	})
}

func TestTokenLagIsRiddenOut(t *testing.T) {
	withApp(t, func(t *testing.T, g *github, set upstream.Set) {
		honoured := time.Now().Add(4 * time.Second)
		g.repoCall = func(w http.ResponseWriter, _ *http.Request) {
			if time.Now().Before(honoured) {
				w.WriteHeader(http.StatusForbidden)
			}
		}
		resp, err := get(t, set, apiURL+"/repos/acme/app/pulls")
		if err != nil || resp.StatusCode != http.StatusOK || len(g.mints) != 1 {
			t.Errorf("got %v, %v with %d tokens", resp, err, len(g.mints))
		}
	})
}

func TestRateLimitKeepsLaterCallsAway(t *testing.T) {
	withApp(t, func(t *testing.T, g *github, set upstream.Set) {
		g.repoCall = func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(http.StatusForbidden)
		}
		for range 2 {
			_, err := get(t, set, apiURL+"/repos/acme/app/pulls")
			if !strings.Contains(fmt.Sprint(err), "try again in 30s") || g.calls != 1 {
				t.Errorf("got %v after %d calls", err, g.calls)
			}
		}
		time.Sleep(30 * time.Second)
		g.repoCall = func(http.ResponseWriter, *http.Request) {}
		if _, err := get(t, set, apiURL+"/repos/acme/app/pulls"); err != nil {
			t.Errorf("after the limit: %v", err)
		}
	})
}
