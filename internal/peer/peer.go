// Package peer carries the review interfaces over HTTP, for an endpoint
// and an issuer that run in two Caddys and share a secret.
package peer

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"

	"github.com/gitgrant/gitgrant/internal/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/review"
)

// MinSecret is the shortest secret that peers accept.
const MinSecret = 32

var (
	reviewRoute = jsonhttp.Route[review.Submission, review.Verdict]{Path: "/gitgrant/v1/peer/review", MaxBody: 512 << 20}
	awaitRoute  = jsonhttp.Route[string, bool]{Path: "/gitgrant/v1/peer/await"}
	recordRoute = jsonhttp.Route[review.Outcome, jsonhttp.None]{Path: "/gitgrant/v1/peer/record", MaxBody: 128 << 20}
	findRoute   = jsonhttp.Route[review.RepoQuery, *review.Repo]{Path: "/gitgrant/v1/peer/find"}
	listRoute   = jsonhttp.Route[string, []review.Repo]{Path: "/gitgrant/v1/peer/list"}
)

// Client is the other Caddy: a review.Reviewer to an endpoint, a review.Catalog to an issuer.
type Client jsonhttp.Client

// Review implements review.Reviewer.
func (c Client) Review(ctx context.Context, s review.Submission) (review.Verdict, error) {
	return reviewRoute.Call(ctx, jsonhttp.Client(c), s)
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

// Find implements review.Catalog.
func (c Client) Find(ctx context.Context, q review.RepoQuery) (*review.Repo, error) {
	return findRoute.Call(ctx, jsonhttp.Client(c), q)
}

// List implements review.Catalog.
func (c Client) List(ctx context.Context, upstream string) ([]review.Repo, error) {
	return listRoute.Call(ctx, jsonhttp.Client(c), upstream)
}

// ServeReviewer lets the holder of the secret call r.
func ServeReviewer(s jsonhttp.Server, secret string, r review.Reviewer) {
	serve(s, secret, reviewRoute, r.Review)
	serve(s, secret, awaitRoute, r.Await)
	serve(s, secret, recordRoute, func(ctx context.Context, o review.Outcome) (jsonhttp.None, error) {
		return jsonhttp.None{}, r.Record(ctx, o)
	})
}

// ServeCatalog lets the holder of the secret call c.
func ServeCatalog(s jsonhttp.Server, secret string, c review.Catalog) {
	serve(s, secret, findRoute, c.Find)
	serve(s, secret, listRoute, c.List)
}

func serve[In, Out any](s jsonhttp.Server, secret string, route jsonhttp.Route[In, Out], call func(context.Context, In) (Out, error)) {
	want := sha256.Sum256([]byte(secret))
	authenticate := func(r *http.Request) (none jsonhttp.None, _ error) {
		if got := sha256.Sum256([]byte(jsonhttp.BearerOf(r))); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			return none, jsonhttp.Errorf(http.StatusUnauthorized, "the gateway's endpoint and issuer do not share a secret; ask its operator to give both the same one")
		}
		return none, nil
	}
	jsonhttp.Handle(s, route, authenticate, func(ctx context.Context, _ jsonhttp.None, in In) (Out, error) { return call(ctx, in) })
}
