// Package secrets finds credentials in content with gitleaks' default rules.
//
// Content is read in chunks, and each chunk in layers: as it stands, and with its escapes, wide characters and
// base64 decoded. In each layer a sieve finds the places where some rule could start, a DFA of that rule says whether
// it could match there, and only then does a regular expression run. Nothing in the content or its name can turn off
// a rule for a specific kind of key.
package secrets

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

const (
	chunkSize = 512 << 10
	// A secret is found if its rule's match lies within these distances of its start.
	reachBack    = 1 << 10
	reachForward = 16 << 10
	// MaxMatches bounds one Scanner's matches.
	MaxMatches = 10_000
)

// ErrTooMany ends a scan past MaxMatches.
var ErrTooMany = fmt.Errorf("it holds more than %d secrets", MaxMatches)

// Scanner scans many contents on all cores, in bounded memory. Its callers name each content by a key.
type Scanner[Key comparable] struct {
	rules   *ruleSet
	ctx     context.Context
	workers errgroup.Group

	mu      sync.Mutex
	matches map[Key][]Match
	count   int
}

// NewScanner returns a scanner. The caller must call Wait.
func NewScanner[Key comparable](ctx context.Context) (*Scanner[Key], error) {
	rules, err := loadRules()
	s := &Scanner[Key]{rules: rules, ctx: ctx, matches: map[Key][]Match{}}
	s.workers.SetLimit(runtime.GOMAXPROCS(0))
	return s, err
}

// Content says what is scanned.
type Content struct {
	// ID stands for the secret where a kind of file is one as a whole.
	ID    string
	Paths []string
}

// Scan reads content of the given size.
func (s *Scanner[Key]) Scan(key Key, content Content, r io.Reader, size int64) error {
	s.checkNames(key, content)
	return readChunks(r, size, func(c chunk) error { return s.start(key, content, c) })
}

// ScanEdit reads what an edit has changed in a content. The caller may use both texts again when it returns.
func (s *Scanner[Key]) ScanEdit(key Key, content Content, before, after []byte) error {
	s.checkNames(key, content)
	for c := range editedChunks(before, after) {
		c.text = bytes.Clone(c.text)
		if err := s.start(key, content, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scanner[Key]) checkNames(key Key, content Content) {
	f := file{paths: content.Paths}
	for _, r := range s.rules.rules {
		if r.trigger == nil && f.isFor(r) {
			s.found(key, []Match{{Detector: r.id, Line: 1, Secret: content.ID, WholeFile: true}})
		}
	}
}

func (s *Scanner[Key]) start(key Key, content Content, c chunk) error {
	if err := s.check(); err != nil {
		return err
	}
	s.workers.Go(func() error {
		s.found(key, s.rules.scan(c, file{paths: content.Paths}))
		return nil
	})
	return nil
}

func (s *Scanner[Key]) found(key Key, matches []Match) {
	if len(matches) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.matches[key] = append(s.matches[key], matches...)
	s.count += len(matches)
}

func (s *Scanner[Key]) check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count > MaxMatches {
		return ErrTooMany
	}
	return context.Cause(s.ctx)
}

// Wait returns the matches of each content, in the order of their lines.
func (s *Scanner[Key]) Wait() (map[Key][]Match, error) {
	_ = s.workers.Wait() // workers return no error
	for _, matches := range s.matches {
		slices.SortStableFunc(matches, func(a, b Match) int { return a.Line - b.Line })
	}
	return s.matches, s.check()
}

// readChunks cuts content into chunks, each with a text of its own.
func readChunks(r io.Reader, size int64, take func(chunk) error) error {
	var carry []byte
	for line, from, left := 1, 0, size; left > 0; {
		text := make([]byte, int64(len(carry))+min(left, chunkSize))
		n, err := io.ReadFull(r, text[copy(text, carry):])
		if err != nil {
			return err
		}
		left -= int64(n)
		c := chunk{text: text, from: from, to: len(text), line: line}
		if left > 0 {
			c.to -= reachForward
			carry, from = text[c.to-reachBack:], reachBack
			line += bytes.Count(text[:c.to-reachBack], []byte("\n"))
		}
		if err := take(c); err != nil {
			return err
		}
	}
	return nil
}

// chunksOf cuts a part of a text into chunks that share its bytes. The part starts on the given line.
func chunksOf(text []byte, part span, line int) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		for from := part.start; from < part.end; from += chunkSize {
			to, start := min(from+chunkSize, part.end), max(from-reachBack, 0)
			c := chunk{
				text: text[start:min(to+reachForward, len(text))], from: from - start, to: to - start, offset: start,
			}
			c.line = line - bytes.Count(text[start:from], []byte("\n"))
			if !yield(c) {
				return
			}
			line += bytes.Count(text[from:to], []byte("\n"))
		}
	}
}
