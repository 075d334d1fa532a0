// Package soak keeps many agents at work on two replicas while things break, and then checks that nothing was lost or let through.
package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/tests/postgres"
	"github.com/gitgrant/gitgrant/tests/stack"
)

var (
	agents = flag.Int("soak.agents", 20, "how many simulated agents work at once")
	rounds = flag.Int("soak.rounds", 1, "how often each fault strikes")
	seed   = flag.Uint64("soak.seed", 1, "seeds the order of the faults and each agent's choices")
)

const (
	repoCount  = 8
	gitClients = 3
	policy     = "rule held {\nbranches held/**\napprove release-approvers\ntimeout 20s\n}\n"
)

type soak struct {
	*stack.Stack
	t        *testing.T
	database *postgres.Server
	approver jsonhttp.Client
	clients  []*gitClient
	// smallDisk is set where the replicas' caches stand on a file system that can be filled.
	smallDisk bool
	skew      atomic.Int64 // of the simulated agents' clocks

	mu         sync.Mutex
	successful []change // as git or a report called them
	failures   int
	output     strings.Builder // all that agents were told
}

// change is one move of a ref.
type change struct {
	repo string
	gitwire.Update
}

func repoName(n int) string { return fmt.Sprint("acme/soak-", n%repoCount) }

func (s *soak) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *soak) note(landed *change, said string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if landed != nil {
		s.successful = append(s.successful, *landed)
	}
	if err != nil {
		s.failures++
	}
	fmt.Fprintln(&s.output, said, err)
}

func start(t *testing.T) *soak {
	s := &soak{t: t, database: postgres.ForTest(t)}
	bin, err := stack.Build("../..")
	s.must(err)
	url, err := s.database.NewDatabase()
	s.must(err)
	s.Stack, err = stack.Start(stack.Options{Dir: t.TempDir(), Bin: bin, Postgres: url, Replicas: 2, Prepare: s.prepare})
	s.must(err)
	t.Cleanup(s.Close)
	s.approver = jsonhttp.Client{HTTP: s.HTTP, URL: s.Gateway.URL, Authorize: jsonhttp.Bearer(s.Admin.Get("GITGRANT_TOKEN"))}
	return s
}

func (s *soak) prepare(at *stack.Stack) (err error) {
	at.Gateway.Policy, at.Gateway.Site = policy+stack.OpenPolicy, "git_grant_issuer\ngit_endpoint {\nidle_timeout 5s\n}"
	for n := range repoCount {
		// The reflog is the upstream's own record of each change.
		_, cloneErr := at.Base.Run(at.Dir, "git", "clone", "--bare", "-c", "core.logAllRefUpdates=always", at.RepoDir("acme/site"), at.RepoDir(repoName(n)))
		err = errors.Join(err, cloneErr)
	}
	s.smallDisk = true
	for _, name := range []string{"gateway", "gateway2"} {
		dir := at.Path(name, "endpoint")
		s.must(os.MkdirAll(dir, 0o700))
		if exec.Command("mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", dir).Run() != nil {
			s.smallDisk = false
			continue
		}
		s.t.Cleanup(func() { s.must(exec.Command("umount", "--lazy", dir).Run()) })
	}
	return err
}

// worker is an agent, simulated or real.
type worker interface {
	// step does one thing. With sure, it is a push that needs no approval.
	step(ctx context.Context, random *rand.Rand, sure bool) error
}

func TestSoak(t *testing.T) {
	s := start(t)
	var workers []worker
	for n := range *agents {
		workers = append(workers, s.newAgent(n))
	}
	for n := range gitClients {
		s.clients = append(s.clients, s.newGitClient(n))
		workers = append(workers, s.clients[n])
	}

	ctx, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	loop := func(stream int, pause time.Duration, step func(*rand.Rand)) {
		working.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, uint64(stream))); ctx.Err() == nil; step(random) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(time.Duration(random.Int64N(int64(pause)))):
				}
			}
		})
	}
	for n, w := range workers {
		pause := time.Duration(*agents) * 100 * time.Millisecond
		if n >= *agents {
			pause = time.Second
		}
		loop(n+2, pause, func(random *rand.Rand) { s.note(nil, "", w.step(ctx, random, false)) })
	}
	loop(1, time.Second, func(random *rand.Rand) { s.decide(ctx, random) })
	s.strike(rand.New(rand.NewPCG(*seed, 0)))
	stop()
	working.Wait()

	for n, w := range workers {
		s.eventually(fmt.Sprint("agent ", n, " to push again"), func() error { return w.step(t.Context(), rand.New(rand.NewPCG(*seed, 0)), true) })
	}
	s.checkLeftovers()
	s.checkRecords()
	s.checkLeaks()
}

// decide is the approver, who sometimes says no.
func (s *soak) decide(ctx context.Context, random *rand.Rand) {
	open, _ := api.ListRequests.Call(ctx, s.approver, api.RequestQuery{}) // the gateway may be down
	for _, request := range open {
		_, _ = api.CastVote.Call(ctx, s.approver, api.Ballot{Request: request.ID, Approve: random.IntN(5) > 0})
	}
}

func (s *soak) eventually(what string, check func() error) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}
