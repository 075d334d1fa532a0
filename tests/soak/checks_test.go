package soak

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/tests/postgres"
	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

// upstreamChanges reads the stand-in's reflogs.
func (s *soak) upstreamChanges() map[change]bool {
	changes := map[change]bool{}
	for n := range repoCount {
		logs := filepath.Join(s.RepoDir(repoName(n)), "logs")
		paths, _ := filepath.Glob(filepath.Join(logs, "refs", "heads", "*", "*"))
		for _, path := range paths {
			text, err := os.ReadFile(path)
			s.must(err)
			for line := range strings.Lines(string(text)) {
				ids := strings.Fields(line)
				changes[change{repoName(n), gitwire.Update{Ref: gitwire.RefName(path[len(logs)+1:]), Old: gitwire.OID(ids[0]), New: gitwire.OID(ids[1])}}] = true
			}
		}
		messages, err := s.Base.Run(s.RepoDir(repoName(n)), "git", "cat-file", "--batch-all-objects", "--batch")
		if s.must(err); regexp.MustCompile(`ghp_\w{36} by agent`).MatchString(messages) {
			s.t.Errorf("a secret has reached %s", repoName(n))
		}
	}
	return changes
}

func (s *soak) records() (all []api.Record) {
	for after := int64(0); ; after = all[len(all)-1].Seq {
		page, err := api.ReadAudit.Call(s.t.Context(), s.approver, api.AuditQuery{After: &after, Limit: 10_000})
		if s.must(err); len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

func (s *soak) checkRecords() {
	allowed, approved, used := map[change]bool{}, map[string][]api.UpdateEntry{}, map[string]bool{}
	upstream, records := s.upstreamChanges(), s.records()
	for _, r := range records {
		fmt.Fprintln(&s.output, r.Entry)
		if r.Event == api.EventApproval {
			approved[r.Request] = r.Updates
		}
		for _, u := range r.Updates {
			c := change{string(r.Repo), u.Update}
			if u.Result == review.Landed && !upstream[c] {
				s.t.Errorf("record %d says that %v landed, and it did not", r.Seq, c)
			}
			if r.Event != api.EventDecision || u.Effect != api.Allow {
				continue
			}
			if allowed[c] = true; strings.HasPrefix(u.Ref.Short(), "agent/") {
				continue
			}
			if len(approved[r.Request]) != 1 || approved[r.Request][0].Update != u.Update || used[r.Request] {
				s.t.Errorf("record %d allows %v without an unused approval of it", r.Seq, c)
			}
			used[r.Request] = true
		}
	}
	for c := range upstream {
		if !allowed[c] {
			s.t.Errorf("%v changed upstream, and no record allows it", c)
		}
	}
	for _, c := range s.successful {
		if !upstream[c] {
			s.t.Errorf("%v was called successful, and is not upstream", c)
		}
	}
	chain, err := api.VerifyAudit.Call(s.t.Context(), s.approver, api.KnownCheckpoints{})
	if err != nil || chain.Broken != "" {
		s.t.Errorf("the chain does not verify: %s %v", chain.Broken, err)
	}
	s.t.Logf("%d changes upstream, %d pushes called successful, %d approvals used, %d steps failed or refused, %d audit records",
		len(upstream), len(s.successful), len(used), s.failures, len(records))
	if len(used) == 0 || len(upstream) <= *agents+gitClients {
		s.t.Error("too little got through for the run to show anything")
	}
}

func (s *soak) checkLeaks() {
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:ghs_1_" + standin.TokenMarker))
	marker := regexp.MustCompile(strings.Join([]string{standin.TokenMarker, basic[:len(basic)-4], postgres.Password}, "|"))
	if marker.MatchString(s.output.String()) {
		s.t.Error("a credential was shown to an agent, or stands in the audit chain")
	}
	s.must(filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if text, _ := os.ReadFile(path); marker.Match(text) {
				s.t.Errorf("%s holds a credential", path)
			}
		}
		return nil
	}))
	if races := s.Races(); races != "" {
		s.t.Error(races)
	}
}

// lasting are the goroutines of ours that a gateway always has, with how many of each.
var lasting = map[string]int{"keepFresh": 1, "startUpkeep": 7, "startWriter": 1, "startObserver": 1}

func (s *soak) checkLeftovers() {
	for _, c := range s.Fleet {
		s.eventually(c.Name+" to be idle", func() error {
			quarantines, _ := filepath.Glob(s.Path(c.Name, "endpoint", "cache", "scratch", "*"))
			if quarantines != nil {
				return fmt.Errorf("quarantines are left: %s", quarantines)
			}
			if err := heldBy(c.Process); err != nil {
				return err
			}
			return s.strayGoroutines(c)
		})
	}
	for _, c := range s.clients {
		s.eventually("a service to be idle", func() error { return heldBy(c.service) })
	}
}

// heldBy reports a child process, or an open file that has no name, as a spool has none.
func heldBy(p *stack.Process) error {
	if children := p.Tree()[1:]; len(children) > 0 {
		return fmt.Errorf("child processes are left: %v", children)
	}
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.HasSuffix(target, "(deleted)") {
			return fmt.Errorf("%s is still open", target)
		}
	}
	return nil
}

func (s *soak) strayGoroutines(c *stack.Caddy) error {
	profile, err := c.Profile("goroutine?debug=2")
	seen := map[string]int{}
	for goroutine := range strings.SplitSeq(string(profile), "\n\n") {
		known := !strings.Contains(goroutine, "github.com/gitgrant/")
		for name, count := range lasting {
			if strings.Contains(goroutine, name) {
				seen[name]++
				known = seen[name] <= count
			}
		}
		if !known {
			return fmt.Errorf("a goroutine is left: %s", goroutine)
		}
	}
	return err
}
