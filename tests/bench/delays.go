package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/tests/postgres"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// withPostgres runs use on an empty database, where PostgreSQL is installed.
func withPostgres(use func(url string) error) error {
	server, err := postgres.Start()
	if errors.Is(err, postgres.ErrMissing) {
		return nil
	} else if err != nil {
		return err
	}
	defer server.Close()
	url, err := server.NewDatabase()
	if err != nil {
		return err
	}
	return use(url)
}

// delays times what has no counterpart in direct git.
func (b *bench) delays() error {
	if !b.only.MatchString("scale/delays") {
		return nil
	}
	fmt.Print("\nDelays with no network between the parts.\n\n| From, to | Gateway | Median | Longest |\n|---|---|--:|--:|\n")
	if err := b.delaysOn("SQLite", stack.Options{}); err != nil {
		return err
	}
	return withPostgres(func(url string) error {
		return b.delaysOn("two issuers, two endpoints", stack.Options{Postgres: url, Replicas: 2, Split: true})
	})
}

func (b *bench) delaysOn(gateway string, options stack.Options) error {
	options.Prepare = func(*stack.Stack) error { return nil }
	return b.withStack(options, func(s *stack.Stack) error {
		dir := s.Path("clone")
		if err := b.git(s.Agent, s.Dir, "clone", s.RepoURL("acme/pay-api"), dir); err != nil {
			return err
		}
		hook := func(script string) func() (time.Duration, error) {
			return func() (time.Duration, error) {
				cmd := s.Agent.Command(b.ctx, dir, "gitgrant", "hook")
				cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"tool_name":"Bash","tool_input":{"command":%q}}`, script))
				start := time.Now()
				denial, err := stack.Output(cmd)
				if denial != "" {
					err = errors.New(denial)
				}
				return time.Since(start), err
			}
		}
		for _, row := range []struct {
			name string
			runs int
			time func() (time.Duration, error)
		}{
			{"Hook's start, its allow", 101, hook("cd src && go test ./... | tail")},
			{"The same for a script of 20 kB", 21, hook(strings.Repeat("grep -rn value src | sort >>found.txt\n", 530))},
			{"Approval, the push's end", b.runs, func() (time.Duration, error) { return b.endOfHold(s, dir, true) }},
			{"Revocation, the push's end", 3, func() (time.Duration, error) { return b.endOfHold(s, dir, false) }},
		} {
			var r result
			for range row.runs {
				took, err := row.time()
				if r.walls = append(r.walls, took); err != nil {
					return fmt.Errorf("%s: %w", row.name, err)
				}
			}
			fmt.Printf("| %s | %s | %.1f ms | %.1f ms |\n", row.name, gateway, r.median().Seconds()*1e3, slices.Max(r.walls).Seconds()*1e3)
		}
		return nil
	})
}

// endOfHold approves a held push, or revokes its machine.
func (b *bench) endOfHold(s *stack.Stack, dir string, approve bool) (time.Duration, error) {
	env, _, err := s.Machine("ada", "machine-"+rand.Text())
	push := env.Command(b.ctx, dir, "git", "push", "origin", "main")
	if err != nil {
		return 0, err
	}
	if err := b.commit(contender{env: env}, dir); err != nil {
		return 0, err
	}
	if err := push.Start(); err != nil {
		return 0, err
	}
	admin := jsonhttp.Client{HTTP: s.HTTP, URL: s.Gateway.URL, Authorize: jsonhttp.Bearer(s.Admin.Get("GITGRANT_TOKEN"))}
	var open []api.Request
	for len(open) == 0 {
		time.Sleep(100 * time.Millisecond)
		if open, err = api.ListRequests.Call(b.ctx, admin, api.RequestQuery{}); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	if approve {
		_, err = api.CastVote.Call(b.ctx, admin, api.Ballot{Request: open[0].ID, Approve: true})
	} else {
		_, err = api.RevokeMachine.Call(b.ctx, admin, open[0].Machine)
	}
	if (push.Wait() == nil) != approve {
		err = errors.Join(err, errors.New("the push ended the wrong way"))
	}
	return time.Since(start), err
}
