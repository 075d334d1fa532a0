package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/grantissuer/identity"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// issuer counts durable grants through the real Caddy, on a small installation and a large one.
func (b *bench) issuer() error {
	if !b.only.MatchString("scale/issuer") {
		return nil
	}
	fmt.Print("\nAudited grants, with 64 callers on the same cores.\n\n| Store | Repositories | Rules | Audit records | Grants a second | Gateway CPU a grant |\n|---|--:|--:|--:|--:|--:|\n")
	measure := func(postgres string, scale installation) error {
		options := stack.Options{Postgres: postgres, Prepare: func(s *stack.Stack) error { return b.install(s, scale) }}
		return b.withStack(options, func(s *stack.Stack) error { return b.askForGrants(s, scale) })
	}
	small, large := installation{10, 3, 0}, installation{10_000, 1000, 1_000_000}
	if err := measure("", small); err != nil {
		return err
	}
	if err := measure("", large); err != nil {
		return err
	}
	return withPostgres(func(url string) error { return measure(url, small) })
}

type installation struct{ repos, rules, records int }

func repoName(n int) reponame.Name { return reponame.Name(fmt.Sprint("acme/repo-", n)) }

// install puts the added rules first, so that each push is tried against them all.
func (b *bench) install(s *stack.Stack, scale installation) error {
	var repos, rules strings.Builder
	for n := range scale.repos {
		fmt.Fprintln(&repos, "repos", repoName(n))
	}
	for n := range scale.rules - 3 {
		fmt.Fprintf(&rules, "rule team-%d {\nrepos acme/*\nbranches team-%[1]d/**\nallow\n}\n", n)
	}
	s.Gateway.Credential = "token {\nsecret " + s.GitHub.UserToken + "\n" + repos.String() + "}"
	s.Gateway.Policy = "limits {\nrate 100000\n}\n" + rules.String() + s.Gateway.Policy
	if scale.records == 0 {
		return nil
	}
	return b.fillStore(s.Path("gateway", "issuer"), scale)
}

// fillStore first writes the admin token, since the gateway writes none for a store that has been used.
func (b *bench) fillStore(dir string, scale installation) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	db, err := store.Open(b.ctx, store.Location{File: filepath.Join(dir, "gitgrant.db")})
	if err != nil {
		return err
	}
	defer db.Close()
	tokens := identity.Tokens{Now: time.Now, Log: zap.NewNop()}
	return db.Write(b.ctx, func(tx *store.Tx) error {
		err := tokens.SettleFirstAdmin(tx, filepath.Join(dir, "admin.token"))
		for n := 0; n < scale.records && err == nil; n++ {
			err = tx.Audit(api.Entry{Event: api.EventGrant, User: "ada", Repo: repoName(n % scale.repos), Op: grant.Fetch})
		}
		return err
	})
}

// askForGrants alternates fetches and pushes that name an update.
func (b *bench) askForGrants(s *stack.Stack, scale installation) error {
	enrolment, err := machine.Load(s.Agent.Get("GITGRANT_HOME"))
	if err != nil {
		return err
	}
	client, err := enrolment.Client()
	if err != nil {
		return err
	}
	update := gitwire.Update{Ref: "refs/heads/agent/x", Old: gitwire.SHA1.Zero(), New: gitwire.SHA1.EmptyTree()}
	var granted atomic.Int64
	var callers errgroup.Group
	cpu, start := governed(s).cpu(), time.Now()
	for range 64 {
		callers.Go(func() error {
			for n := 0; time.Since(start) < 5*time.Second; n++ {
				request := api.GrantRequest{Target: api.Target{Origin: s.GitURL, Repo: repoName(rand.IntN(scale.repos))}, Op: grant.Fetch}
				if n%2 == 1 {
					request.Op, request.Updates = grant.Push, []gitwire.Update{update}
				}
				if answer, err := apiclient.Call(b.ctx, client, api.Grant, request); answer.Grant == "" {
					return cmp.Or(err, fmt.Errorf("no grant: %v", answer.Refused))
				}
				granted.Add(1)
			}
			return nil
		})
	}
	if err := callers.Wait(); err != nil {
		return err
	}
	fmt.Printf("| %s | %d | %d | %d | %.0f | %d µs |\n", map[bool]string{true: "SQLite", false: "PostgreSQL"}[s.Postgres == ""], scale.repos, scale.rules, scale.records,
		float64(granted.Load())/time.Since(start).Seconds(), (governed(s).cpu()-cpu).Microseconds()/granted.Load())
	return nil
}
