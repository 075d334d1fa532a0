package githubapp

import (
	"context"
	"errors"
	"net/http"
	"strings"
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
	first := &upstream.RateLimit{Who: "GitHub", InBody: isSecondaryLimit}
	limit, _ := t.app.limits.LoadOrStore(t.installation.GetID(), first)
	resp, _, err := upstream.Call{
		Token:     t.token,
		Send:      func(token upstream.Token) (*http.Response, error) { return t.send(req, token) },
		Limit:     limit.(*upstream.RateLimit),
		LagStatus: http.StatusForbidden,
		Renew:     t.renew,
	}.Do(req.Context())
	if err != nil {
		return nil, err
	}
	resp.Request = req // the one that was sent holds the token
	return resp, nil
}

// renew allows for both causes of a 401: our clock is off, or the token has ended early.
func (t *transport) renew(token upstream.Token, resp *http.Response) bool {
	if theirs, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		t.app.skew.Store(int64(time.Until(theirs)))
	}
	t.app.tokens.Drop(t.scope, token)
	return true
}

func isSecondaryLimit(resp *http.Response) bool {
	_, limited := errors.AsType[*github.AbuseRateLimitError](github.CheckResponse(resp))
	return limited
}

func (t *transport) send(req *http.Request, token upstream.Token) (_ *http.Response, err error) {
	out := req.Clone(req.Context())
	if req.GetBody != nil {
		out.Body, err = req.GetBody()
		if err != nil {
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
			Issuer:    t.app.ClientID,
			IssuedAt:  jwt.NewNumericDate(now.Add(-time.Minute)),
			ExpiresAt: jwt.NewNumericDate(now.Add(8 * time.Minute)),
		}).SignedString(t.app.Key)
		return upstream.Token{Secret: signed}, err
	}
	return t.app.tokens.Get(ctx, t.scope, func(ctx context.Context) (upstream.Token, error) {
		return t.app.mint(ctx, t.installation.GetID(), t.options)
	})
}
