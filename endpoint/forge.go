package endpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/gitgrant/gitgrant/endpoint/inspect"
	"github.com/gitgrant/gitgrant/endpoint/tools"
	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/forge"
	"github.com/gitgrant/gitgrant/internal/gitwire"
	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/review"
)

// Forge returns the endpoint as the issuer sees it.
func (e *Endpoint) Forge() forge.Forge { return forgeSide{e.Upstreams, e} }

type forgeSide struct {
	upstream.Set
	endpoint *Endpoint
}

func (f forgeSide) Call(ctx context.Context, call forge.Call) (json.RawMessage, error) {
	return tools.Call(ctx, f.Set, call)
}

func (f forgeSide) Merge(ctx context.Context, order forge.MergeOrder) (review.RefOutcome, error) {
	return tools.Merge(context.WithoutCancel(ctx), f.Set, order), nil
}

func (f forgeSide) InspectMerge(ctx context.Context, q forge.MergeQuery) (forge.Merge, error) {
	pull, err := tools.ReadPull(ctx, f.Set, q.Call)
	if err != nil {
		return forge.Merge{}, err
	}
	r := repository{Endpoint: f.endpoint}
	if r.remote, err = f.Open(ctx, q.Upstream, q.Repos[0].Name, q.Repos[0].ID, r.Limits.IdleTimeout); err != nil {
		return forge.Merge{}, err
	}
	merge, err := r.inspectMerge(ctx, pull, q.Details)
	if refusal, ok := errors.AsType[inspect.Refusal](err); ok {
		err = jsonhttp.Errorf(http.StatusForbidden, "%s", refusal)
	}
	return merge, err
}

// inspectMerge treats a pull request as a fast-forward of its base, from where the two last met to its head.
func (r repository) inspectMerge(ctx context.Context, pull tools.Pull, details bool) (merge forge.Merge, err error) {
	listed, err := r.currentRefs(ctx, "HEAD", gitwire.BranchPrefix, gitwire.TagPrefix)
	if err != nil {
		return merge, err
	}
	q := &inspect.Quarantine{Limits: r.Limits.inspection(), DefaultBranch: headOf(listed)}
	q.Refs = slices.DeleteFunc(slices.Clone(listed), func(ref gitwire.Ref) bool { return !ref.Name.IsBranchOrTag() })
	base := slices.IndexFunc(q.Refs, func(ref gitwire.Ref) bool { return ref.Name == pull.Base })
	if base < 0 {
		return merge, inspect.Refusal("the pull request's base branch is gone; open one against another base")
	}
	m, err := r.mirrors.Use(r.remote, pull.Head.Format())
	if err != nil {
		return merge, err
	}
	defer m.Release()
	if err := m.Ensure(ctx, io.Discard, gitwire.Distinct(append(gitwire.Tips(q.Refs), pull.Head)), nil); err != nil {
		return merge, err
	}
	if q.Repo, err = m.Borrow(); err != nil {
		return merge, err
	}
	defer q.Repo.Remove()
	ctx, cancel := r.limitTime(ctx)
	defer cancel()
	update := gitwire.Update{Ref: pull.Base, New: pull.Head}
	if update.Old, err = q.MergeBase(ctx, q.Refs[base].ID, pull.Head); err != nil || update.Old == "" || update.Old == update.New {
		return merge, cmp.Or(err, error(inspect.Refusal("the pull request has no commits on top of its base; push some, or close it")))
	}
	in, err := q.Inspect(ctx, []gitwire.Update{update}, nil)
	if err != nil {
		return merge, err
	}
	if reason := in.Refused[update.Ref]; reason != "" {
		return merge, inspect.Refusal(reason)
	}
	if merge.Facts = in.Facts; details {
		merge.Details, err = in.Details(ctx, []gitwire.RefName{update.Ref})
	}
	return merge, err
}
