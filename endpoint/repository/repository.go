// Package repository joins what the endpoint has of one repository: the upstream's word on its refs, the mirror of
// its objects, and quarantines that borrow from the mirror. Pushes, fetches and merges all start here.
package repository

import (
	"context"
	"fmt"
	"io"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/limits"
	"github.com/gitgrant/gitgrant/endpoint/mirror"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// Opener opens repositories under one configuration.
type Opener struct {
	Upstreams upstream.Set
	Cache     *Cache
	Limits    limits.Limits
	// Exempt asks the policy what an inspection may leave out of the facts.
	Exempt func(context.Context, review.ExemptionQuery) (review.Exemption, error)
}

// Repository is one repository of an upstream, opened for one user.
type Repository struct {
	Remote *upstream.Remote

	name      review.RepoQuery
	user      string
	upstreams upstream.Set
	cache     *Cache
	limits    limits.Limits
	exempt    func(context.Context, review.ExemptionQuery) (review.Exemption, error)
}

// Open returns the repository that has this name and id, and no other.
func (o Opener) Open(ctx context.Context, user, upstream string, name reponame.Name, id string) (*Repository, error) {
	remote, err := o.Upstreams.Open(ctx, upstream, name, id, o.Limits.IdleTimeout)
	if err != nil {
		return nil, err
	}
	return &Repository{
		Remote: remote, name: review.RepoQuery{Upstream: upstream, Name: name}, user: user,
		upstreams: o.Upstreams, cache: o.Cache, limits: o.Limits, exempt: o.Exempt,
	}, nil
}

// OpenGranted returns the repository that a grant names.
func (o Opener) OpenGranted(ctx context.Context, claims *grant.Claims) (*Repository, error) {
	return o.Open(ctx, claims.User, claims.Upstream, claims.Repo.Value, claims.Repo.ID)
}

// Listed returns what the upstream now lists under the repository's name, or nil.
func (r *Repository) Listed(ctx context.Context) (*review.Repo, error) {
	return r.upstreams.Find(ctx, r.name)
}

// Exemption is the user's inspect.ExemptFunc.
func (r *Repository) Exemption(
	ctx context.Context, refs []review.RefFacts, branches []gitwire.RefName,
) (review.Exemption, error) {
	return r.exempt(ctx, review.ExemptionQuery{RepoQuery: r.name, User: r.user, Refs: refs, Branches: branches})
}

// Mirror returns a use of the repository's mirror, which the caller releases.
func (r *Repository) Mirror(format gitwire.Format) (*mirror.Mirror, error) {
	return r.cache.mirrors.Use(r.Remote, format)
}

// History is what an inspection stands on.
type History struct {
	Refs          []gitwire.Ref // the upstream's branches and tags
	DefaultBranch gitwire.RefName
	Extra         []gitwire.OID // further commits, such as a pull request's head
}

// Quarantine fills the mirror with the history, and returns a quarantine that borrows from it.
// The caller removes the quarantine's repository.
func (r *Repository) Quarantine(
	ctx context.Context, m *mirror.Mirror, history History, progress io.Writer,
) (*inspect.Quarantine, error) {
	tips := gitwire.Tips(history.Refs)
	if len(history.Extra) > 0 {
		tips = gitwire.Distinct(append(tips, history.Extra...))
	}
	if err := m.Ensure(ctx, progress, tips, nil); err != nil {
		return nil, err
	}
	borrowed, err := m.Borrow()
	if err != nil {
		return nil, fmt.Errorf("make a quarantine: %w", err)
	}
	l := r.limits
	return &inspect.Quarantine{
		Repo: borrowed, Refs: history.Refs, DefaultBranch: history.DefaultBranch, Exempt: r.Exemption,
		Limits: inspect.Limits{Objects: l.Objects, ObjectSize: l.ObjectSize, InflatedSize: l.InflatedSize},
	}, nil
}

// Work is something done in a quarantine.
type Work func(context.Context, *inspect.Quarantine) error

// InQuarantine does the work within the time limit, in a quarantine that ends with it.
func (r *Repository) InQuarantine(ctx context.Context, format gitwire.Format, history History, work Work) error {
	m, err := r.Mirror(format)
	if err != nil {
		return err
	}
	defer m.Release()
	quarantine, err := r.Quarantine(ctx, m, history, io.Discard)
	if err != nil {
		return err
	}
	defer quarantine.Repo.Remove()
	ctx, cancel := r.LimitTime(ctx)
	defer cancel()
	return work(ctx, quarantine)
}

// LimitTime bounds one inspection.
func (r *Repository) LimitTime(ctx context.Context) (context.Context, context.CancelFunc) {
	const format = "inspecting the push took longer than the gateway's limit of %s; push the history in parts"
	limit := r.limits.InspectTimeout
	return context.WithTimeoutCause(ctx, limit, refusal.Denied.Errorf(format, limit))
}
