package soak

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

const faultTime = 2 * time.Second

// strike applies each fault once a round, in a seeded order, with calm between them.
func (s *soak) strike(random *rand.Rand) {
	upstream := func(lasting time.Duration, misbehave func(http.ResponseWriter, *http.Request, http.Handler)) func() {
		return func() {
			var count atomic.Int64
			s.GitHub.Behave(standin.Behaviour{Intercept: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if count.Add(1)%3 == 0 {
					misbehave(w, r, next)
				} else {
					next.ServeHTTP(w, r)
				}
			}})
			time.Sleep(lasting)
			s.GitHub.Behave(standin.Behaviour{})
		}
	}
	replica := func() *stack.Caddy { return s.Fleet[random.IntN(len(s.Fleet))] }
	faults := map[string]func(){
		"kill a replica": func() {
			c := replica()
			c.Kill()
			time.Sleep(faultTime)
			s.must(c.Start())
		},
		"kill a service": func() {
			c := s.clients[random.IntN(len(s.clients))]
			c.service.Kill()
			service, err := s.StartService(c.env)
			c.service = service
			s.must(err)
		},
		"reload Caddy": func() { s.must(replica().Run("reload", "--force")) },
		"restart PostgreSQL": func() {
			s.must(s.database.Crash())
			time.Sleep(faultTime / 2)
			s.must(s.database.Up())
		},
		"fill the spool disk": func() { s.fill(s.Path(replica().Name, "endpoint", "ballast")) },
		"skew clocks": func() {
			s.skew.Store(int64(time.Hour))
			s.GitHub.Behave(standin.Behaviour{Skew: 20 * time.Minute})
			s.GitHub.ExpireTokens()
			time.Sleep(2 * faultTime)
			s.skew.Store(0)
			s.GitHub.Behave(standin.Behaviour{})
		},
		"expire tokens": s.GitHub.ExpireTokens,
		"stall":         upstream(faultTime/2, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }),
		"cut requests":  upstream(faultTime, func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }),
		"cut answers": upstream(faultTime, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}),
		"rate-limit": upstream(faultTime, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}),
	}
	names := slices.Sorted(maps.Keys(faults))
	for range *rounds {
		for _, at := range random.Perm(len(names)) {
			time.Sleep(faultTime)
			s.t.Log(names[at])
			faults[names[at]]()
		}
	}
}

func (s *soak) fill(ballast string) {
	if !s.smallDisk {
		s.t.Run("full disk", func(t *testing.T) { t.Skip("only root can mount a file system that is small enough to fill") })
		return
	}
	file, err := os.Create(ballast)
	s.must(err)
	block := make([]byte, 1<<20)
	for started := time.Now(); err == nil || time.Since(started) < 2*faultTime; {
		if _, err = file.Write(block); err != nil {
			time.Sleep(20 * time.Millisecond) // and take what others have freed
		}
	}
	s.must(file.Close())
	s.must(os.Remove(ballast))
}
