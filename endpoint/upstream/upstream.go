// Package upstream talks to a forge. Its credentials never leave this package.
package upstream

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Access is what a token may do with its one repository.
type Access int

// The levels of access.
const (
	Read Access = iota
	Write
	WriteWorkflows
)

// Repo is a listed repository.
type Repo struct {
	review.Repo
	Installation int64 // for the Credential's own use
}

// Credential is a way to list a forge's repositories and get tokens for them.
type Credential interface {
	List(context.Context) ([]Repo, error)
	// Owners returns the accounts that the config names or that List has met, even those without a repository.
	Owners() []string
	// Renamed returns the id of the repository that once had this name, or "".
	Renamed(context.Context, reponame.Name) (string, error)
	Mint(context.Context, Repo, Access) (Token, error)
}

// Upstream is one forge.
type Upstream struct {
	Name   string
	Origin string

	http       *http.Client
	credential Credential
	tokens     TokenCache
	directory  directory
	stop       context.CancelFunc
	running    sync.WaitGroup
}

// New returns an upstream that keeps its listing fresh until Close.
func New(name, origin string, client *http.Client, credential Credential, log *zap.Logger) *Upstream {
	ctx, stop := context.WithCancel(context.Background())
	u := &Upstream{Name: name, Origin: origin, http: client, credential: credential, stop: stop}
	u.directory.credential, u.directory.log = credential, log.With(zap.String("upstream", name))
	u.running.Go(func() { u.directory.keepFresh(ctx) })
	return u
}

// Close ends the background work. Requests under way go on.
func (u *Upstream) Close() error {
	u.stop()
	u.running.Wait()
	u.http.CloseIdleConnections()
	return nil
}

// Failure returns an error whose text is fit for the agent to see.
func Failure(format string, args ...any) error {
	return refusal.UpstreamFailed.Errorf(format, args...)
}

// Set is the configured upstreams by name. It is a review.Catalog.
type Set map[string]*Upstream

func (s Set) named(name string) (*Upstream, error) {
	if u := s[name]; u != nil {
		return u, nil
	}
	return nil, Failure("the gateway's endpoint has no upstream named %q; ask its operator to add it", name)
}

// Find implements review.Catalog.
func (s Set) Find(ctx context.Context, q review.RepoQuery) (*review.Repo, error) {
	u, err := s.named(q.Upstream)
	if err != nil {
		return nil, err
	}
	repo, err := u.directory.find(ctx, q.Name)
	if repo == nil {
		return nil, err
	}
	return &repo.Repo, nil
}

// List implements review.Catalog.
func (s Set) List(ctx context.Context, upstream string) ([]review.Repo, error) {
	u, err := s.named(upstream)
	if err != nil {
		return nil, err
	}
	current, err := u.directory.current(ctx)
	if err != nil {
		return nil, err
	}
	repos := make([]review.Repo, len(current.repos))
	for i, repo := range current.repos {
		repos[i] = repo.Repo
	}
	return repos, nil
}

// Owners implements review.Catalog.
func (s Set) Owners(ctx context.Context, upstream string) ([]string, error) {
	u, err := s.named(upstream)
	if err != nil {
		return nil, err
	}
	if _, err := u.directory.current(ctx); err != nil {
		return nil, err
	}
	return u.credential.Owners(), nil
}

// Open returns the repository that has this name and id, and no other.
func (s Set) Open(ctx context.Context, upstream string, name reponame.Name, id string, idle time.Duration) (*Remote, error) {
	u, err := s.named(upstream)
	if err != nil {
		return nil, err
	}
	repo, err := u.directory.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if repo == nil || repo.ID != id || repo.Name.Key() != name.Key() {
		const format = "%s no longer lists %s as the repository that was granted; run the command again"
		return nil, refusal.NotFound.Errorf(format, u.Name, name)
	}
	return &Remote{upstream: u, repo: *repo, idle: idle, Key: fmt.Sprintf("%s %s", u.Origin, repo.ID)}, nil
}

// Sleep waits, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
