// Package secrets finds credentials in content with gitleaks' default rules.
// Nothing in the content or its name can turn a rule off.
package secrets

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	chunkSize = 512 << 10
	// A secret is found if it lies within these distances of its rule's keyword.
	reachBack    = 1 << 10
	reachForward = 16 << 10
	// MaxMatches bounds one Scanner's matches.
	MaxMatches = 10_000
)

// ErrTooMany ends a scan past MaxMatches.
var ErrTooMany = fmt.Errorf("it holds more than %d secrets", MaxMatches)

// Match is a secret. It must not leave the gateway's memory.
type Match struct {
	Detector string
	Line     int
	Secret   string
	// WholeFile marks a kind of file that is a secret as such. Secret is then the content's id.
	WholeFile bool
}

// Fingerprint names the value without giving it away.
func (m Match) Fingerprint() string {
	sum := sha256.Sum256([]byte(m.Secret))
	return hex.EncodeToString(sum[:10])
}

// Scanner scans many contents on all cores, in bounded memory.
type Scanner struct {
	rules   *ruleSet
	ctx     context.Context
	workers errgroup.Group

	mu      sync.Mutex
	matches map[string][]Match
	count   int
}

// NewScanner returns a scanner. The caller must call Wait.
func NewScanner(ctx context.Context) (*Scanner, error) {
	rules, err := loadRules()
	s := &Scanner{rules: rules, ctx: ctx, matches: map[string][]Match{}}
	s.workers.SetLimit(runtime.GOMAXPROCS(0))
	return s, err
}

// Scan reads content of the given size, known by id and found at the given paths.
func (s *Scanner) Scan(id string, paths []string, content io.Reader, size int64) error {
	var skip []*rule
	for _, r := range s.rules.rules {
		if r.path != nil && !slices.ContainsFunc(paths, r.path.MatchString) {
			skip = append(skip, r)
		} else if r.pathOnly {
			s.found(id, []Match{{Detector: r.id, Line: 1, Secret: id, WholeFile: true}})
		}
	}
	var carry []byte
	var wide bool
	for line, from, left := 1, 0, size; left > 0; {
		if err := s.check(); err != nil {
			return err
		}
		text := make([]byte, int64(len(carry))+min(left, chunkSize))
		n, err := io.ReadFull(content, text[copy(text, carry):])
		if err != nil {
			return err
		}
		wide = wide || left == size && (bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")))
		c, utf16 := chunk{text: text, from: from, to: len(text), line: line}, wide
		if left -= int64(n); left > 0 {
			c.to -= reachForward
			carry, from = text[c.to-reachBack:], reachBack
			line += bytes.Count(text[:c.to-reachBack], []byte("\n"))
		}
		s.workers.Go(func() error {
			if s.found(id, s.rules.scan(c, skip)); utf16 {
				s.found(id, s.rules.scan(c.narrowed(), skip))
			}
			return nil
		})
	}
	return nil
}

func (s *Scanner) found(id string, matches []Match) {
	if len(matches) > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.matches[id], s.count = append(s.matches[id], matches...), s.count+len(matches)
	}
}

func (s *Scanner) check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count > MaxMatches {
		return ErrTooMany
	}
	return context.Cause(s.ctx)
}

// Wait returns the matches by the id of their content, in the order of their lines.
func (s *Scanner) Wait() (map[string][]Match, error) {
	_ = s.workers.Wait() // workers return no error
	for id, matches := range s.matches {
		slices.SortFunc(matches, func(a, b Match) int {
			return cmp.Or(a.Line-b.Line, strings.Compare(a.Secret, b.Secret), cmp.Compare(rank(a), rank(b)), strings.Compare(a.Detector, b.Detector))
		})
		s.matches[id] = slices.CompactFunc(matches, func(a, b Match) bool { return a.Line == b.Line && a.Secret == b.Secret })
	}
	return s.matches, s.check()
}

// rank puts a rule that knows the kind of secret before the one that guesses.
func rank(m Match) int {
	if m.Detector == genericRule {
		return 1
	}
	return 0
}
