package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// These tests run on synctest's clock, so none of their waits takes any time.

const idle = 3 * time.Second

// minting is a credential that makes a new token each time, as an App does.
type minting struct {
	Static
	minted int
}

func (m *minting) Mint(context.Context, Repo, Access) (Token, error) {
	m.minted++
	return Token{Secret: fmt.Sprint("token-", m.minted), Minted: time.Now()}, nil
}

// forge answers each request as the test says.
type forge struct {
	answer   func(*http.Request, http.Header) (status int, err error)
	requests int
	minting  minting
}

func (f *forge) RoundTrip(r *http.Request) (*http.Response, error) {
	f.requests++
	header := http.Header{"Content-Type": {r.Header.Get("Accept")}}
	status, err := f.answer(r, header)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Header: header, Body: http.NoBody}, nil
}

func withRemote(t *testing.T, test func(*testing.T, *forge, *Remote)) {
	synctest.Test(t, func(t *testing.T) {
		f := &forge{minting: minting{Static: Static{Repos: []reponame.Name{"acme/app"}}}}
		u := New("forge", "https://forge.test", &http.Client{Transport: f}, &f.minting, zap.NewNop())
		defer u.Close()
		remote, err := Set{"forge": u}.Open(t.Context(), "forge", "acme/app", "acme/app", idle)
		if err != nil {
			t.Fatal(err)
		}
		test(t, f, remote)
	})
}

func closing(body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	return body.Close()
}

func listRefs(t *testing.T, r *Remote) error {
	return closing(r.Command(t.Context(), &gitwire.Command{Name: gitwire.LsRefs}))
}

func pushRefs(t *testing.T, r *Remote, count int) error {
	return closing(r.Push(t.Context(), Write, make([]gitwire.Update, count), nil, sectionOf(nil)))
}

func TestNewTokenIsTriedUntilItIsHonoured(t *testing.T) {
	for _, refusal := range []int{http.StatusUnauthorized, http.StatusNotFound} {
		withRemote(t, func(t *testing.T, f *forge, r *Remote) {
			honoured := time.Now().Add(4 * time.Second)
			f.answer = func(*http.Request, http.Header) (int, error) {
				if time.Now().Before(honoured) {
					return refusal, nil
				}
				return http.StatusOK, nil
			}
			if err := listRefs(t, r); err != nil || f.minting.minted != 1 {
				t.Errorf("after %d: got %v with %d tokens", refusal, err, f.minting.minted)
			}
		})
	}
}

func TestRefusedTokenIsReplacedOnce(t *testing.T) {
	withRemote(t, func(t *testing.T, f *forge, r *Remote) {
		f.answer = func(*http.Request, http.Header) (int, error) { return http.StatusUnauthorized, nil }
		err := listRefs(t, r)
		if !strings.Contains(fmt.Sprint(err), "refused the gateway's credential") || f.minting.minted != 2 {
			t.Errorf("got %v with %d tokens", err, f.minting.minted)
		}
	})
}

func TestOnlyAShortRateLimitIsSatOut(t *testing.T) {
	for seconds, requests := range map[string]int{"2": 3, "30": 1} {
		withRemote(t, func(t *testing.T, f *forge, r *Remote) {
			f.answer = func(_ *http.Request, header http.Header) (int, error) {
				header.Set("Retry-After", seconds)
				return http.StatusTooManyRequests, nil
			}
			err := listRefs(t, r)
			if !strings.Contains(fmt.Sprint(err), "try again in "+seconds+"s") || f.requests != requests {
				t.Errorf("got %v after %d requests", err, f.requests)
			}
		})
	}
}

func TestBrokenConnectionRepeatsAReadAndNeverAPush(t *testing.T) {
	withRemote(t, func(t *testing.T, f *forge, r *Remote) {
		f.answer = func(*http.Request, http.Header) (int, error) { return 0, io.ErrUnexpectedEOF }
		if err := pushRefs(t, r, 1); !errors.Is(err, ErrLost) || f.requests != 1 {
			t.Errorf("a push: got %v after %d requests", err, f.requests)
		}
		f.requests = 0
		if err := listRefs(t, r); !errors.Is(err, ErrLost) || f.requests != 3 {
			t.Errorf("a read: got %v after %d requests", err, f.requests)
		}
	})
}

func TestUpstreamMayWorkOnEachRefInSilence(t *testing.T) {
	withRemote(t, func(t *testing.T, f *forge, r *Remote) {
		f.answer = func(r *http.Request, _ http.Header) (int, error) {
			return http.StatusOK, Sleep(r.Context(), idle+time.Second)
		}
		if err := pushRefs(t, r, 20); err != nil {
			t.Errorf("twenty refs: %v", err)
		}
		if err := pushRefs(t, r, 1); !errors.Is(err, ErrLost) {
			t.Errorf("one ref: got %v, want a stall", err)
		}
	})
}

// A held push keeps its remote, and asks nothing of it for as long as people take.
func TestIdleTimeoutDoesNotRunBetweenRequests(t *testing.T) {
	withRemote(t, func(t *testing.T, f *forge, r *Remote) {
		f.answer = func(r *http.Request, _ http.Header) (int, error) { return http.StatusOK, r.Context().Err() }
		for range 2 {
			if err := pushRefs(t, r, 1); err != nil {
				t.Error(err)
			}
			time.Sleep(10 * idle)
		}
	})
}
