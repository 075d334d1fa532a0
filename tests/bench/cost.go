package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zricethezav/gitleaks/v8/detect"
	"github.com/zricethezav/gitleaks/v8/sources"

	"github.com/gitgrant/gitgrant/internal/scan/secrets"
	"github.com/gitgrant/gitgrant/tests/planted"
	"github.com/gitgrant/gitgrant/tests/stack"
)

const (
	sampleSize      = 32e6
	stockSampleSize = 1e6
)

// passSecrets lets findings through, since real source holds test keys and a refused push would cost less.
func passSecrets(s *stack.Stack) error {
	s.Gateway.Policy += "\nrule findings {\n\tsecrets\n\tallow\n}\n"
	return nil
}

// pushCost returns the CPU time that the gateway and its git spend on a push of a history onto the branch "cost".
func (b *bench) pushCost(s *stack.Stack, repo string, history io.Reader) (time.Duration, error) {
	// The second clone fills the gateway's mirror now, and not during the push.
	gateway := contender{processes: []*stack.Process{s.Gateway.Process}}
	dir := s.Path("work", repo)
	for _, target := range []string{dir + "-first", dir} {
		if err := b.git(s.Agent, s.Dir, "clone", "--quiet", "--bare", s.RepoURL(repo), target); err != nil {
			return 0, err
		}
	}
	if err := b.fastImport(s, dir, history); err != nil {
		return 0, err
	}
	gateway.settle()
	before := gateway.cpu()
	err := b.git(s.Agent, dir, "push", "origin", "cost:refs/heads/agent/cost")
	gateway.settle()
	return gateway.cpu() - before, err
}

// commitFile returns input for git fast-import: a commit that writes one file.
func commitFile(branch, path string, content []byte) io.Reader {
	head := fmt.Sprintf("commit refs/heads/%s\n%sdata 0\nM 644 inline %s\ndata %d\n",
		branch, committer, path, len(content))
	return io.MultiReader(strings.NewReader(head), bytes.NewReader(content))
}

func branchFromMain() io.Reader {
	return strings.NewReader("reset refs/heads/cost\nfrom refs/heads/main^0\n")
}

// lockFileCost shows whether the cost of small edits follows what they add or the size of their file.
func (b *bench) lockFileCost() error {
	if !b.only.MatchString("secrets/cost/lock file") {
		return nil
	}
	const path, runs, edits = "package-lock.json", 3, 100
	random := rand.New(rand.NewPCG(3, 4))
	lock := lockFile(random, 1e6)
	name := func(run int) string { return fmt.Sprint("acme/lock-", run) }
	prepare := func(s *stack.Stack) error {
		for run := range runs {
			if err := s.NewRepo(name(run), commitFile("main", path, lock)); err != nil {
				return err
			}
		}
		return nil
	}
	return b.withStack(stack.Options{Prepare: prepare}, func(s *stack.Stack) error {
		var costs []time.Duration
		for run := range runs {
			history, edited := []io.Reader{branchFromMain()}, lock
			for range edits {
				edited = changeChecksum(random, edited)
				history = append(history, commitFile("cost", path, edited))
			}
			cost, err := b.pushCost(s, name(run), io.MultiReader(history...))
			if err != nil {
				return err
			}
			costs = append(costs, cost)
		}
		slices.Sort(costs)
		fmt.Printf("\n%d one-line edits of a 1 MB lock file in one push: %.2f s of CPU, "+
			"median of %v. Target 0.8 s.\n",
			edits, costs[runs/2].Seconds(), costs)
		return nil
	})
}

// textCost shows what a GB of each kind of content costs.
func (b *bench) textCost() error {
	chosen := slices.DeleteFunc(slices.Clone(samples), func(kind sample) bool {
		return !b.only.MatchString("secrets/cost/" + kind.name)
	})
	if len(chosen) == 0 {
		return nil
	}
	stock, err := planted.Stock()
	if err != nil {
		return err
	}
	name := func(i int) string { return fmt.Sprint("acme/sample-", i) }
	prepare := func(s *stack.Stack) error {
		for i := range chosen {
			if err := s.NewRepo(name(i), commitFile("main", "README.md", nil)); err != nil {
				return err
			}
		}
		return passSecrets(s)
	}
	// The first scan prepares the rules.
	if _, err := secrets.Find(b.ctx, "", []byte("text")); err != nil {
		return err
	}
	return b.withStack(stack.Options{Prepare: prepare}, func(s *stack.Stack) error {
		fmt.Print("\nCore-seconds a GB.\n\n")
		fmt.Println("| Content | Scanner | Target | Whole push | gitleaks |\n|---|--:|--:|--:|--:|")
		for i, kind := range chosen {
			if err := b.printTextCost(s, stock, name(i), kind); err != nil {
				return fmt.Errorf("%s: %w", kind.name, err)
			}
		}
		return nil
	})
}

func (b *bench) printTextCost(s *stack.Stack, stock *detect.Detector, repo string, kind sample) error {
	content, err := kind.make(rand.New(rand.NewPCG(5, 6)), stock)
	if err != nil {
		return err
	}
	scanner, err := ownCost(func() error {
		_, err := secrets.Find(b.ctx, kind.path, content)
		return err
	})
	if err != nil {
		return fmt.Errorf("scan: %w", err)
	}
	gitleaks, err := ownCost(func() error {
		_, err := stock.DetectSource(b.ctx, &sources.File{Path: kind.path, Content: stockSample(content)})
		return err
	})
	if err != nil {
		return fmt.Errorf("run gitleaks: %w", err)
	}
	push, err := b.pushCost(s, repo, io.MultiReader(branchFromMain(), commitFile("cost", kind.path, content)))
	if err != nil {
		return err
	}
	perGB := func(cost time.Duration, size int) float64 { return cost.Seconds() * 1e9 / float64(size) }
	fmt.Printf("| %s | %.1f | %d | %.0f | %.0f |\n", kind.name, perGB(scanner, len(content)), kind.target,
		perGB(push, len(content)), perGB(gitleaks, stockSampleSize))
	return nil
}

// stockSample takes pieces from all over the content, of which gitleaks would need minutes for the whole.
func stockSample(content []byte) io.Reader {
	const count = 10
	var pieces []io.Reader
	for i := range count {
		pieces = append(pieces, bytes.NewReader(content[i*len(content)/count:][:stockSampleSize/count]))
	}
	return io.MultiReader(pieces...)
}

// ownCost returns the CPU time that this process uses during the work.
func ownCost(work func() error) (time.Duration, error) {
	used := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on a wrong argument
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	err := work()
	return used() - before, err
}
