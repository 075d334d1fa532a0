// Command bench times git through gitgrant beside direct git and plain reverse
// proxies, interleaved in one run, all on loopback. It also measures the secret
// scanner beside stock gitleaks. docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"

	"github.com/gitgrant/gitgrant/tests/stack"
)

type bench struct {
	ctx  context.Context
	bin  string
	repo string
	rtt  time.Duration
	runs int
	only *regexp.Regexp
	// fast leaves out the plain proxies.
	fast bool
	// projects are local clones, of each of which so many pushes are replayed.
	projects []string
	pushes   int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b := &bench{ctx: ctx}
	flag.StringVar(&b.bin, "bin", "bin", "the folder of the built programs")
	flag.StringVar(&b.repo, "repo", "", "a git repository to time (default: a generated one of about 37,000 objects)")
	flag.DurationVar(&b.rtt, "rtt", 40*time.Millisecond, "the round-trip time of the long link")
	flag.IntVar(&b.runs, "runs", 11, "timed runs of a quick operation; slow ones get fewer")
	flag.BoolVar(&b.fast, "no-proxies", false, "leave out Caddy's reverse_proxy and nginx")
	flag.Func("project", "a local clone with its whole history, to replay; may be repeated", func(dir string) error {
		b.projects = append(b.projects, dir)
		return nil
	})
	flag.IntVar(&b.pushes, "pushes", 300, "how many of each project's latest first-parent commits to replay")
	only := flag.String("only", "",
		`a regular expression on the names of what to time, such as "local/.*clone", "remote/", "scale/" or "secrets/"`)
	flag.Parse()
	err := b.run(*only)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(only string) (err error) {
	if b.only, err = regexp.Compile(only); err != nil {
		return err
	}
	if b.bin, err = filepath.Abs(b.bin); err != nil {
		return err
	}
	for _, part := range []func() error{
		func() error { return b.compare("local") },
		func() error { return b.compare("remote") },
		b.lfs, b.history, b.memory, b.issuer, b.delays,
		b.plantedKeys, b.lockFileCost, b.textCost, b.replay,
	} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

// withStack runs use on a fresh stack whose agent may use every repository, under the demo's rules.
func (b *bench) withStack(options stack.Options, use func(*stack.Stack) error) (err error) {
	if options.Dir, err = os.MkdirTemp("", "gitgrant-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(options.Dir)
	prepare := options.Prepare
	options.Bin, options.Prepare = b.bin, func(s *stack.Stack) error {
		s.Gateway.Policy = stack.OpenPolicy
		return prepare(s)
	}
	s, err := stack.Start(options)
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

// git runs a command unless the benchmark has been interrupted.
func (b *bench) git(env stack.Env, dir string, args ...string) error {
	_, err := stack.Output(env.Command(b.ctx, dir, "git", args...))
	return err
}
