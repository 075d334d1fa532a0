package approval

import (
	"context"
	"errors"
	"slices"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

const latestRequests = 200

// Viewer is whoever looks at requests or decides them.
type Viewer struct {
	User  string // empty for a token that is no person's
	Admin bool
	// CannotDecide says why the viewer's credential decides nothing. It is nil for one that only its person holds.
	CannotDecide error
}

// MayDecide reports whether the viewer's roles and credential let them decide a request.
func (d *Desk) MayDecide(v Viewer, request api.Request) bool {
	return v.CannotDecide == nil && d.Policy().MayDecide(v.User, request.Needs, request.User)
}

// concerns admits those who decide a request, and the person whose work it is.
func (d *Desk) concerns(v Viewer, request api.Request) bool {
	return v.User == request.User || d.Policy().MayDecide(v.User, request.Needs, request.User)
}

func (d *Desk) maySee(v Viewer, request api.Request) bool { return v.Admin || d.concerns(v, request) }

// maySeeDiff keeps a diff from its own user unless they may fetch the repository. A
// user chooses what their push is compared with, and so could read any file through it.
func (d *Desk) maySeeDiff(ctx context.Context, v Viewer, request api.Request) bool {
	if v.User != request.User || len(request.Updates) == 0 {
		return d.concerns(v, request)
	}
	repo, err := d.Catalog.Find(ctx, review.RepoQuery{Upstream: request.Upstream, Name: request.Repo})
	if err != nil || repo == nil || repo.ID != request.RepoID {
		return false
	}
	return d.Policy().MayRead(policy.UserAtRepo{User: v.User, Upstream: request.Upstream, Repo: *repo})
}

// List returns the requests that the viewer may see: the open ones, or the newest in any state.
func (d *Desk) List(ctx context.Context, v Viewer, q api.RequestQuery) ([]api.Request, error) {
	visible := func(request api.Request) bool { return d.maySee(v, request) }
	if q.All {
		return d.Store.Read(ctx).LatestRequests(latestRequests, visible)
	}
	open, err := d.Store.Read(ctx).OpenRequests(d.Now())
	return slices.DeleteFunc(open, func(request api.Request) bool { return !visible(request) }), err
}

// Find returns a request without its commits and diff. One that the viewer may not see does not exist.
func (d *Desk) Find(ctx context.Context, v Viewer, id string) (api.Request, error) {
	request, err := d.Store.Read(ctx).Request(api.FoldID(id))
	if errors.Is(err, store.ErrNotFound) || err == nil && !d.maySee(v, request) {
		const format = "there is no request %q for you to see; `gitgrantctl approvals list` shows the open ones"
		return api.Request{}, refusal.NotFound.Errorf(format, id)
	}
	return request, err
}

// Show returns a request, with commits and diff for those who may see them.
func (d *Desk) Show(ctx context.Context, v Viewer, id string) (api.Request, error) {
	request, err := d.Find(ctx, v, id)
	if err == nil && d.maySeeDiff(ctx, v, request) {
		request.Details, err = d.Store.Read(ctx).RequestDetails(request.ID)
	}
	return request, err
}
