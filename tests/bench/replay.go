package main

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zricethezav/gitleaks/v8/detect"
	"github.com/zricethezav/gitleaks/v8/sources"
	"golang.org/x/sync/errgroup"

	"github.com/gitgrant/gitgrant/tests/planted"
	"github.com/gitgrant/gitgrant/tests/stack"
)

// project is a local clone whose latest commits are pushed again, one at a time.
type project struct {
	name, source string
	// line is the first-parent history, oldest first. The upstream starts at its first commit.
	line []string
	// commits also counts those that the merges bring.
	commits int
	// Each has one entry for each refused push.
	ours, stock []string
}

func (p *project) repo() string { return "acme/" + p.name }

// replay counts the real commits that each scanner refuses.
func (b *bench) replay() error {
	if !b.only.MatchString("secrets/replay") {
		return nil
	}
	if len(b.projects) == 0 {
		fmt.Println("\nThe replay of real commits is left out: name local clones with -project.")
		return nil
	}
	stock, err := planted.Stock()
	if err != nil {
		return err
	}
	var projects []*project
	prepare := func(s *stack.Stack) error {
		for _, source := range b.projects {
			p, err := b.addProject(s, source)
			if err != nil {
				return fmt.Errorf("prepare %s: %w", source, err)
			}
			projects = append(projects, p)
		}
		return refuseOnlySecrets(s)
	}
	return b.withStack(stack.Options{Prepare: prepare}, func(s *stack.Stack) error {
		var all errgroup.Group
		all.SetLimit(2 * runtime.NumCPU())
		for _, p := range projects {
			all.Go(func() error {
				if err := b.replayProject(s, stock, p); err != nil {
					return fmt.Errorf("replay %s: %w", p.name, err)
				}
				return nil
			})
		}
		err := all.Wait()
		printReplay(projects)
		return err
	})
}

// addProject gives the stand-in the history before the replay, and no later object.
func (b *bench) addProject(s *stack.Stack, source string) (*project, error) {
	source, err := filepath.Abs(source)
	if err != nil {
		return nil, err
	}
	p := &project{name: strings.TrimSuffix(filepath.Base(source), ".git")}
	p.source = s.Path("sources", p.name)
	if err := b.git(s.Base, s.Dir, "clone", "--quiet", "--bare", "--shared", source, p.source); err != nil {
		return nil, err
	}
	line, err := s.Base.Run(p.source, "git", "rev-list", "--first-parent", "--reverse",
		"-n", strconv.Itoa(b.pushes+1), "HEAD")
	if err != nil {
		return nil, err
	}
	p.line = strings.Fields(line)
	count, err := s.Base.Run(p.source, "git", "rev-list", "--count", p.line[0]+"..HEAD")
	if err != nil {
		return nil, err
	}
	p.commits = number(count)
	if err := s.NewRepo(p.repo(), nil); err != nil {
		return nil, err
	}
	return p, b.putUpstream(s, p, p.line[0])
}

func (b *bench) putUpstream(s *stack.Stack, p *project, commit string) error {
	return b.git(s.Base, s.RepoDir(p.repo()), "fetch", "--quiet", "--no-tags", p.source, commit+":refs/heads/main")
}

func (b *bench) replayProject(s *stack.Stack, stock *detect.Detector, p *project) error {
	for i, commit := range p.line[1:] {
		refusal, err := b.push(s, p.source, p.repo(), commit+":refs/heads/main")
		if err != nil {
			return err
		}
		if refusal != "" {
			p.ours = append(p.ours, fmt.Sprintf("%.10s: %s", commit, refusal))
			if err := b.putUpstream(s, p, commit); err != nil {
				return err
			}
		}
		findings, err := b.stockFindings(stock, p.source, p.line[i]+".."+commit)
		if err != nil {
			return fmt.Errorf("run gitleaks on %s: %w", commit, err)
		}
		if len(findings) > 0 {
			p.stock = append(p.stock, fmt.Sprintf("%.10s: %s", commit, strings.Join(findings, "; ")))
		}
	}
	return nil
}

// stockFindings scans the lines that a range of commits adds, as "gitleaks git" does. It returns no value.
func (b *bench) stockFindings(stock *detect.Detector, dir, commits string) ([]string, error) {
	log, err := sources.NewGitLogCmdContext(b.ctx, dir, commits)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var findings []string
	source := &sources.Git{Cmd: log, Config: &stock.Config, Sema: stock.Sema, Remote: &sources.RemoteInfo{}}
	err = source.Fragments(b.ctx, func(fragment sources.Fragment, err error) error {
		//nolint:staticcheck // Detect takes no other type in this version.
		found := stock.Detect(detect.Fragment(fragment))
		mu.Lock()
		defer mu.Unlock()
		for _, f := range found {
			findings = append(findings, fmt.Sprintf("%s in commit %.7s, file %s, line %d",
				f.RuleID, f.Commit, f.File, f.StartLine))
		}
		return err
	})
	slices.Sort(findings)
	return slices.Compact(findings), err
}

func printReplay(projects []*project) {
	fmt.Print("\nReal commits, pushed one at a time.\n\n")
	fmt.Println("| Project | Tip | Pushes | Commits | Refused by gitgrant | Refused by gitleaks |")
	fmt.Println("|---|---|--:|--:|--:|--:|")
	var pushes, commits, ours, stock int
	for _, p := range projects {
		last := len(p.line) - 1
		fmt.Printf("| %s | %.10s | %d | %d | %d | %d |\n",
			p.name, p.line[last], last, p.commits, len(p.ours), len(p.stock))
		pushes += last
		commits += p.commits
		ours += len(p.ours)
		stock += len(p.stock)
	}
	fmt.Printf("| All | | %d | %d | %d | %d |\n\n", pushes, commits, ours, stock)
	for _, p := range projects {
		for _, refusal := range p.ours {
			fmt.Printf("- gitgrant, %s %s\n", p.name, refusal)
		}
		for _, refusal := range p.stock {
			fmt.Printf("- gitleaks, %s %s\n", p.name, refusal)
		}
	}
}
