package githubapp

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
)

// transport authenticates API calls and rides out rate limits, clock skew and token lag.
type transport struct {
	app          *App
	installation *github.Installation // nil to act as the App
	options      *github.InstallationTokenOptions
	scope        string // names installation and options in the cache
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasPrefix(req.URL.String(), t.app.API+"/") {
		return nil, errors.New("the API pointed at another host")
	}
	ctx := req.Context()
	stored, _ := t.app.limits.LoadOrStore(t.installation.GetID(), new(rateLimit))
	limit := stored.(*rateLimit)
	for limits, repaired := 0, false; ; {
		if err := limit.wait(ctx, limits > 2); err != nil {
			return nil, err
		}
		token, err := t.token(ctx)
		if err != nil {
			return nil, err
		}
		resp, err := t.send(req, token)
		if err != nil {
			return nil, err
		}
		unauthorized := resp.StatusCode == http.StatusUnauthorized
		switch {
		case limit.observe(resp):
			limits++
		case token.Lagging() && (unauthorized || resp.StatusCode == http.StatusForbidden):
			err = token.AwaitLag(ctx)
		case unauthorized && !repaired:
			// Either our clock is off, or the token ended early.
			repaired = true
			if theirs, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
				t.app.skew.Store(int64(time.Until(theirs)))
			}
			t.app.tokens.Drop(t.scope, token)
		default:
			return resp, nil
		}
		if resp.Body.Close(); err != nil {
			return nil, err
		}
	}
}

func (t *transport) send(req *http.Request, token upstream.Token) (_ *http.Response, err error) {
	out := req.Clone(req.Context())
	if req.GetBody != nil {
		if out.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	out.Header.Set("Authorization", "Bearer "+token.Secret)
	out.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	return t.app.HTTP.Transport.RoundTrip(out)
}

func (t *transport) token(ctx context.Context) (upstream.Token, error) {
	if t.installation == nil {
		now := time.Now().Add(time.Duration(t.app.skew.Load()))
		signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer: t.app.ClientID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
		}).SignedString(t.app.Key)
		return upstream.Token{Secret: signed}, err
	}
	return t.app.tokens.Get(ctx, t.scope, func(ctx context.Context) (upstream.Token, error) {
		return t.app.mint(ctx, t.installation.GetID(), t.options)
	})
}

// rateLimit keeps calls away from GitHub for as long as it has asked.
type rateLimit struct {
	mu      sync.Mutex
	until   time.Time
	backoff time.Duration
}

func (l *rateLimit) wait(ctx context.Context, impatient bool) error {
	l.mu.Lock()
	pause := time.Until(l.until)
	l.mu.Unlock()
	switch {
	case pause > upstream.MaxPause || impatient:
		return upstream.RateLimited("GitHub", max(pause, time.Second))
	case pause > 0:
		return upstream.Sleep(ctx, pause)
	}
	return nil
}

// observe reports whether the answer is a rate limit. One that names no time doubles the wait.
func (l *rateLimit) observe(resp *http.Response) bool {
	pause, limited := upstream.RetryAfter(resp)
	if !limited && resp.StatusCode == http.StatusForbidden {
		_, limited = errors.AsType[*github.AbuseRateLimitError](github.CheckResponse(resp))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !limited {
		l.backoff = 0
		return false
	}
	if pause == time.Minute {
		l.backoff = min(max(2*l.backoff, pause), 15*time.Minute)
		pause = l.backoff
	}
	l.until = time.Now().Add(pause)
	return true
}
