package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// history shows whether a one-commit push costs more on a longer history. No delay hides the difference.
func (b *bench) history() error {
	if !b.only.MatchString("scale/history") {
		return nil
	}
	lengths := []int{1000, 100_000}
	name := func(commits int) string { return fmt.Sprint("acme/history-", commits) }
	prepare := func(s *stack.Stack) error {
		for _, commits := range lengths {
			if err := s.NewRepo(name(commits), generate(commits, 100, 1, 10)); err != nil {
				return err
			}
		}
		return nil
	}
	return b.withStack(stack.Options{Prepare: prepare}, func(s *stack.Stack) error {
		f := &field{bench: b, Stack: s}
		fmt.Print("\nA one-commit push with no network delay.\n\n| Commits in the history | Direct | gitgrant | Added | gitgrant CPU |\n|--:|--:|--:|--:|--:|\n")
		f.contenders = []contender{{name: "direct", env: s.Direct, base: s.GitURL}, governed(s)}
		for _, commits := range lengths {
			results, err := f.measure(operation{prepare: func(f *field, c contender, _ int) (func() error, func(), error) {
				// One clone serves both, so that each pushes on top of the other's tip. The dry run lets the mirror catch up.
				ours := f.contenders[1]
				dir, err := f.workTree(ours, name(commits))
				if err == nil {
					err = f.git(ours.env, dir, "push", "--dry-run", "origin", "HEAD:refs/heads/agent/bench")
				}
				if err == nil {
					err = f.commit(c, dir)
				}
				ours.settle()
				return func() error { return f.git(c.env, dir, "push", "origin", "HEAD:refs/heads/agent/bench") }, func() {}, err
			}})
			if err != nil {
				return err
			}
			direct, ours := results[0].median(), results[1].median()
			fmt.Printf("| %d | %d ms | %d ms | %d ms | %d ms |\n", commits, direct.Milliseconds(), ours.Milliseconds(),
				(ours - direct).Milliseconds(), (results[1].cpu / time.Duration(b.runs)).Milliseconds())
		}
		return nil
	})
}

// memory shows what a transfer of 1 GiB adds to the gateway, with its git children, and to the service.
func (b *bench) memory() error {
	if !b.only.MatchString("scale/memory") {
		return nil
	}
	prepare := func(s *stack.Stack) error { return s.NewRepo("acme/large", nil) }
	return b.withStack(stack.Options{Prepare: prepare}, func(s *stack.Stack) error {
		source, copied, url := s.Path("source"), s.Path("copy"), s.RepoURL("acme/large")
		if err := b.randomRepo(s.Base, source, 16, 64<<20); err != nil {
			return err
		}
		gateway, service := contender{processes: []*stack.Process{s.Gateway.Process}}, contender{processes: []*stack.Process{s.Service}}
		gatewayBefore, serviceBefore := gateway.memory(), service.memory()
		fmt.Print("\nMemory that 1 GiB adds.\n\n| Transfer | Time | Gateway and its git | Service |\n|---|--:|--:|--:|\n")
		for _, step := range []struct {
			name string
			args []string
		}{
			{"push", []string{"push", url, "HEAD:refs/heads/agent/large"}},
			{"clone, ready pack", []string{"clone", "--bare", url, copied}},
			{"clone, ordinary", []string{"-c", "transfer.fsckObjects=true", "clone", "--bare", url, copied}},
		} {
			gatewayPeak, servicePeak, start := gateway.watchMemory(), service.watchMemory(), time.Now()
			err := b.git(s.Agent, source, step.args...)
			took := time.Since(start)
			gateway.settle()
			fmt.Printf("| %s | %.1f s | %s | %s |\n", step.name, took.Seconds(), size(gatewayPeak()-gatewayBefore), size(servicePeak()-serviceBefore))
			removeErr := os.RemoveAll(copied)
			if err := cmp.Or(err, removeErr); err != nil {
				return err
			}
		}
		return nil
	})
}
