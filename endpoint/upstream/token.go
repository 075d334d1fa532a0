package upstream

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const (
	// tokenMargin is the least life that a token needs to be used.
	tokenMargin = 5 * time.Minute
	// tokenLag is how long GitHub may take to honour a new token.
	tokenLag = 6 * time.Second
)

// Token is an upstream credential. It prints as a placeholder.
type Token struct {
	User    string
	Secret  string
	Minted  time.Time // zero for one that was not minted
	Expires time.Time // zero for never
}

func (Token) String() string { return "[token]" }

// lagging reports whether the token is so new that a refusal may only mean "not yet".
func (t Token) lagging() bool { return time.Since(t.Minted) < tokenLag }

// lagPause is the wait before the same token is tried again, the longer the older it is.
func (t Token) lagPause() time.Duration { return 100*time.Millisecond + time.Since(t.Minted)/2 }

func (t Token) basic() string {
	return base64.StdEncoding.EncodeToString([]byte(t.User + ":" + t.Secret))
}

// Redact removes the token from text that an upstream wrote.
func (t Token) Redact(text string) string {
	return strings.NewReplacer(t.basic(), t.String(), t.Secret, t.String()).Replace(text)
}

// TokenCache mints each token once, however many callers want it.
type TokenCache struct {
	tokens  sync.Map // scope → Token
	minting singleflight.Group
}

// Get returns the token of a scope.
func (c *TokenCache) Get(ctx context.Context, scope string, mint func(context.Context) (Token, error)) (Token, error) {
	return shared(ctx, &c.minting, scope, time.Minute, func(ctx context.Context) (Token, error) {
		if cached, ok := c.tokens.Load(scope); ok {
			if token := cached.(Token); token.Expires.IsZero() || time.Until(token.Expires) > tokenMargin {
				return token, nil
			}
		}
		token, err := mint(ctx)
		if err == nil {
			c.tokens.Store(scope, token)
		}
		return token, err
	})
}

// Drop forgets a token that the upstream refused.
func (c *TokenCache) Drop(scope string, token Token) { c.tokens.CompareAndDelete(scope, token) }

// shared runs work once for all who ask at the same time. One caller's leaving does not fail the others.
func shared[T any](ctx context.Context, group *singleflight.Group, key string, limit time.Duration, work func(context.Context) (T, error)) (none T, _ error) {
	results := group.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		return work(ctx)
	})
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case result := <-results:
		return result.Val.(T), result.Err
	}
}

// Static is the Credential of any smart-HTTP forge: one token, and repositories named in the config.
type Static struct {
	Token Token
	Repos []reponame.Name
}

// List implements Credential. With no ids to ask for, a name is its own id.
func (s Static) List(context.Context) ([]Repo, error) {
	var repos []Repo
	for _, name := range s.Repos {
		repos = append(repos, Repo{Repo: review.Repo{ID: name.Key(), Name: name}})
	}
	return repos, nil
}

// Owners implements Credential.
func (s Static) Owners() []string {
	var owners []string
	for _, name := range s.Repos {
		owners = append(owners, name.Owner())
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

// Renamed implements Credential.
func (Static) Renamed(context.Context, reponame.Name) (string, error) { return "", nil }

// Mint implements Credential.
func (s Static) Mint(context.Context, Repo, Access) (Token, error) { return s.Token, nil }
