// Package peer carries the review interfaces over HTTP, for an endpoint
// and an issuer that run in two Caddys and share a secret.
package peer

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"net/http"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

// MinSecret is the shortest secret that peers accept.
const MinSecret = 32

var (
	reviewRoute = jsonhttp.Route[review.Submission, review.Verdict]{Path: "/gitgrant/v1/peer/review", MaxBody: 512 << 20}
	awaitRoute  = jsonhttp.Route[string, bool]{Path: "/gitgrant/v1/peer/await"}
	recordRoute = jsonhttp.Route[review.Outcome, jsonhttp.None]{Path: "/gitgrant/v1/peer/record", MaxBody: 128 << 20}
	exemptRoute = jsonhttp.Route[review.ExemptionQuery, review.Exemption]{
		Path: "/gitgrant/v1/peer/exempt", MaxBody: 128 << 20,
	}
	admitRoute = jsonhttp.Route[review.Admission, review.Reuse]{Path: "/gitgrant/v1/peer/admit"}

	callRoute    = jsonhttp.Route[forge.Call, json.RawMessage]{Path: "/gitgrant/v1/peer/call", MaxBody: 32 << 20}
	inspectRoute = jsonhttp.Route[forge.MergeQuery, forge.Merge]{Path: "/gitgrant/v1/peer/inspect"}
	mergeRoute   = jsonhttp.Route[forge.MergeOrder, forge.MergeOutcome]{Path: "/gitgrant/v1/peer/merge"}
	findRoute    = jsonhttp.Route[review.RepoQuery, *review.Repo]{Path: "/gitgrant/v1/peer/find"}
	listRoute    = jsonhttp.Route[string, []review.Repo]{Path: "/gitgrant/v1/peer/list"}
	ownersRoute  = jsonhttp.Route[string, []string]{Path: "/gitgrant/v1/peer/owners"}
)

// Client is the other Caddy: a review.Issuer to an endpoint, a forge.Forge to an issuer.
type Client jsonhttp.Client

// Review implements review.Reviewer.
func (c Client) Review(ctx context.Context, s review.Submission) (review.Verdict, error) {
	return reviewRoute.Call(ctx, jsonhttp.Client(c), s)
}

var firstReviewRoute = jsonhttp.Route[review.FirstSubmission, review.FirstVerdict]{
	Path: "/gitgrant/v1/peer/admit-and-review", MaxBody: reviewRoute.MaxBody,
}

// AdmitAndReview implements review.AdmittingReviewer.
func (c Client) AdmitAndReview(ctx context.Context, first review.FirstSubmission) (review.FirstVerdict, error) {
	return firstReviewRoute.Call(ctx, jsonhttp.Client(c), first)
}

// Await implements review.Reviewer.
func (c Client) Await(ctx context.Context, request string) (bool, error) {
	return awaitRoute.Call(ctx, jsonhttp.Client(c), request)
}

// Record implements review.Reviewer.
func (c Client) Record(ctx context.Context, o review.Outcome) error {
	_, err := recordRoute.Call(ctx, jsonhttp.Client(c), o)
	return err
}

// Exempt implements review.Issuer.
func (c Client) Exempt(ctx context.Context, q review.ExemptionQuery) (review.Exemption, error) {
	return exemptRoute.Call(ctx, jsonhttp.Client(c), q)
}

// Admit implements review.Admitter.
func (c Client) Admit(ctx context.Context, a review.Admission) (review.Reuse, error) {
	return admitRoute.Call(ctx, jsonhttp.Client(c), a)
}

// Call implements forge.Forge.
func (c Client) Call(ctx context.Context, call forge.Call) (json.RawMessage, error) {
	return callRoute.Call(ctx, jsonhttp.Client(c), call)
}

// InspectMerge implements forge.Forge.
func (c Client) InspectMerge(ctx context.Context, q forge.MergeQuery) (forge.Merge, error) {
	return inspectRoute.Call(ctx, jsonhttp.Client(c), q)
}

// Merge implements forge.Forge.
func (c Client) Merge(ctx context.Context, order forge.MergeOrder) (forge.MergeOutcome, error) {
	return mergeRoute.Call(ctx, jsonhttp.Client(c), order)
}

// Find implements review.Catalog.
func (c Client) Find(ctx context.Context, q review.RepoQuery) (*review.Repo, error) {
	return findRoute.Call(ctx, jsonhttp.Client(c), q)
}

// List implements review.Catalog.
func (c Client) List(ctx context.Context, upstream string) ([]review.Repo, error) {
	return listRoute.Call(ctx, jsonhttp.Client(c), upstream)
}

// Owners implements review.Catalog.
func (c Client) Owners(ctx context.Context, upstream string) ([]string, error) {
	return ownersRoute.Call(ctx, jsonhttp.Client(c), upstream)
}

// ServeIssuer lets the holder of the secret call r.
func ServeIssuer(s jsonhttp.Server, secret string, r review.Issuer) {
	serve(s, secret, admitRoute, r.Admit)
	serve(s, secret, exemptRoute, r.Exempt)
	serve(s, secret, reviewRoute, r.Review)
	both := func(ctx context.Context, f review.FirstSubmission) (review.FirstVerdict, error) {
		return review.AdmitAndReview(ctx, r, f)
	}
	serve(s, secret, firstReviewRoute, both)
	serve(s, secret, awaitRoute, r.Await)
	serve(s, secret, recordRoute, func(ctx context.Context, o review.Outcome) (jsonhttp.None, error) {
		return jsonhttp.None{}, r.Record(ctx, o)
	})
}

// ServeForge lets the holder of the secret call c.
func ServeForge(s jsonhttp.Server, secret string, c forge.Forge) {
	serve(s, secret, callRoute, c.Call)
	serve(s, secret, inspectRoute, c.InspectMerge)
	serve(s, secret, mergeRoute, c.Merge)
	serve(s, secret, readBackRoute, c.ReadBack)
	serve(s, secret, findRoute, c.Find)
	serve(s, secret, listRoute, c.List)
	serve(s, secret, listingRoute, func(ctx context.Context, q listingQuery) (listing, error) {
		return listIfChanged(ctx, c, q)
	})
	serve(s, secret, ownersRoute, c.Owners)
}

func serve[In, Out any](s jsonhttp.Server, secret string, route jsonhttp.Route[In, Out], call func(context.Context, In) (Out, error)) {
	want := sha256.Sum256([]byte(secret))
	authenticate := func(r *http.Request) (none jsonhttp.None, _ error) {
		if got := sha256.Sum256([]byte(jsonhttp.BearerOf(r))); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			return none, refusal.Unauthenticated.Errorf("the gateway's endpoint and issuer do not share a secret; " +
				"ask its operator to give both the same one")
		}
		return none, nil
	}
	jsonhttp.Handle(s, route, authenticate, func(ctx context.Context, _ jsonhttp.None, in In) (Out, error) { return call(ctx, in) })
}
