package upstream

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

const (
	relistEvery = time.Minute
	// maxListingAge bounds how long names and properties are trusted while listing fails.
	maxListingAge = time.Hour
	// retryListing spaces out attempts while there is no listing to use.
	retryListing = 2 * time.Second
)

type listing struct {
	repos  []Repo
	byName map[string]*Repo
	byID   map[string]*Repo
	taken  time.Time
}

// directory knows which repositories an upstream lists.
type directory struct {
	credential Credential
	log        *zap.Logger

	latest    atomic.Pointer[listing]
	former    sync.Map // a name that a repository has left → its id
	rechecked sync.Map // a cause for listing again → when it last led to a listing
	flights   singleflight.Group

	mu      sync.Mutex
	failed  time.Time
	failure error
}

// keepFresh lists on a schedule that slows with size, to stay far below GitHub's hourly limit.
func (d *directory) keepFresh(ctx context.Context) {
	for {
		pause := relistEvery
		if l, err := d.relist(ctx); err == nil {
			pause = min(max(pause, time.Duration(len(l.repos))*60*time.Millisecond), maxListingAge/2)
		}
		if Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (d *directory) relist(ctx context.Context) (*listing, error) {
	return shared(ctx, &d.flights, "list", 5*time.Minute, func(ctx context.Context) (*listing, error) {
		repos, err := d.credential.List(ctx)
		d.mu.Lock()
		d.failed, d.failure = time.Now(), err
		d.mu.Unlock()
		if err != nil {
			d.log.Warn("cannot list repositories", zap.Error(err))
			return nil, err
		}
		slices.SortFunc(repos, func(a, b Repo) int { return cmp.Compare(a.Name.Key(), b.Name.Key()) })
		l := &listing{repos: repos, byName: map[string]*Repo{}, byID: map[string]*Repo{}, taken: time.Now()}
		for i, repo := range repos {
			l.byName[repo.Name.Key()], l.byID[repo.ID] = &repos[i], &repos[i]
		}
		if before := d.latest.Swap(l); before != nil {
			for name, repo := range before.byName {
				if l.byName[name] == nil && l.byID[repo.ID] != nil {
					d.former.Store(name, repo.ID)
				}
			}
		}
		return l, nil
	})
}

func (d *directory) current(ctx context.Context) (*listing, error) {
	if l := d.latest.Load(); l != nil && time.Since(l.taken) < maxListingAge {
		return l, nil
	}
	d.mu.Lock()
	failed, failure := d.failed, d.failure
	d.mu.Unlock()
	if failure != nil && time.Since(failed) < retryListing {
		return nil, failure
	}
	return d.relist(ctx)
}

// find returns nil for a name that is not listed. For a former name it returns the renamed repository.
func (d *directory) find(ctx context.Context, name reponame.Name) (*Repo, error) {
	if _, err := d.current(ctx); err != nil {
		return nil, err
	}
	if repo := d.lookup(name); repo != nil {
		return repo, nil
	}
	d.recheck(ctx, name, "unknown")
	return d.lookup(name), nil
}

func (d *directory) lookup(name reponame.Name) *Repo {
	l := d.latest.Load()
	if repo := l.byName[name.Key()]; repo != nil {
		return repo
	}
	if id, ok := d.former.Load(name.Key()); ok {
		return l.byID[id.(string)]
	}
	return nil
}

// recheck lists again because of a name, at most once a minute for each cause. Failure leaves the old listing.
func (d *directory) recheck(ctx context.Context, name reponame.Name, cause string) {
	_, _ = shared(ctx, &d.flights, cause, 5*time.Minute, func(ctx context.Context) (bool, error) {
		if last, ok := d.rechecked.Load(cause); ok && time.Since(last.(time.Time)) < relistEvery {
			return false, nil
		}
		d.rechecked.Store(cause, time.Now())
		if _, err := d.relist(ctx); err != nil || d.lookup(name) != nil {
			return false, err
		}
		id, err := d.credential.Renamed(ctx, name)
		if id != "" {
			d.former.Store(name.Key(), id)
		}
		return true, err
	})
}
