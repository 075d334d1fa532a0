package peer

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const (
	// refreshEvery is how often an issuer asks whether a listing has changed, and retryEvery how often after a failure.
	refreshEvery = 5 * time.Second
	retryEvery   = time.Second
	// maxCopyAge bounds how far an issuer's copy can be behind the endpoint's listing.
	maxCopyAge = 2 * refreshEvery
)

var listingRoute = jsonhttp.Route[listingQuery, listing]{Path: "/gitgrant/v1/peer/listing"}

type listingQuery struct {
	Upstream string `json:"upstream"`
	Digest   string `json:"digest,omitempty"` // of the copy that the issuer has
}

type listing struct {
	Digest string        `json:"digest"`
	Repos  []review.Repo `json:"repos,omitempty"` // left out where the digest is the query's
}

func listIfChanged(ctx context.Context, catalog review.Catalog, q listingQuery) (listing, error) {
	repos, err := catalog.List(ctx, q.Upstream)
	if err != nil {
		return listing{}, err
	}
	sum := sha256.New()
	if err := json.NewEncoder(sum).Encode(repos); err != nil {
		return listing{}, fmt.Errorf("encode the listing: %w", err)
	}
	answer := listing{Digest: fmt.Sprintf("%x", sum.Sum(nil))}
	if answer.Digest != q.Digest {
		answer.Repos = repos
	}
	return answer, nil
}

type listingCopy struct {
	digest string
	byName map[string]review.Repo
	asked  time.Time
}

// copyingForge is a Client whose Find answers from a copy of the listing where it can.
type copyingForge struct {
	Client
	copies map[string]*atomic.Pointer[listingCopy] // by upstream
}

// FollowListings returns the endpoint as a forge that looks repositories up without a round trip.
// It keeps a copy of each upstream's listing fresh until ctx ends.
func (c Client) FollowListings(ctx context.Context, upstreams []string) forge.Forge {
	f := copyingForge{Client: c, copies: map[string]*atomic.Pointer[listingCopy]{}}
	for _, upstream := range upstreams {
		latest := new(atomic.Pointer[listingCopy])
		latest.Store(&listingCopy{})
		f.copies[upstream] = latest
		go c.follow(ctx, upstream, latest)
	}
	return f
}

func (c Client) follow(ctx context.Context, upstream string, latest *atomic.Pointer[listingCopy]) {
	for {
		pause := retryEvery // meanwhile Find asks the endpoint, and reports the failure
		next, err := c.refresh(ctx, upstream, latest.Load())
		if err == nil {
			latest.Store(next)
			pause = refreshEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c Client) refresh(ctx context.Context, upstream string, last *listingCopy) (*listingCopy, error) {
	ctx, cancel := context.WithTimeout(ctx, maxCopyAge)
	defer cancel()
	next := &listingCopy{digest: last.digest, byName: last.byName, asked: time.Now()}
	answer, err := listingRoute.Call(ctx, jsonhttp.Client(c), listingQuery{Upstream: upstream, Digest: last.digest})
	if err != nil {
		return nil, err
	}
	if answer.Digest != last.digest {
		next.digest, next.byName = answer.Digest, map[string]review.Repo{}
		for _, repo := range answer.Repos {
			next.byName[repo.Name.Key()] = repo
		}
	}
	return next, nil
}

// Find asks the endpoint about a name that the copy lacks, which may be new or a former one.
func (f copyingForge) Find(ctx context.Context, q review.RepoQuery) (*review.Repo, error) {
	if latest := f.copies[q.Upstream]; latest != nil {
		copied := latest.Load()
		if repo, listed := copied.byName[q.Name.Key()]; listed && time.Since(copied.asked) < maxCopyAge {
			return &repo, nil
		}
	}
	return f.Client.Find(ctx, q)
}
