package secrets

import (
	"bytes"
	"slices"
	"strings"
)

// chunk is part of a content. It answers for the keywords in text[from:to]; the rest is their context.
type chunk struct {
	text     []byte
	from, to int
	line     int // of the first byte
}

// narrowed drops the zero bytes that UTF-16 puts between ASCII characters.
func (c chunk) narrowed() chunk {
	zero := []byte{0}
	c.from, c.to = c.from-bytes.Count(c.text[:c.from], zero), c.to-bytes.Count(c.text[:c.to], zero)
	c.text = bytes.ReplaceAll(c.text, zero, nil)
	return c
}

type window struct{ start, end int }

// scan runs each rule on the windows around its keywords.
func (set *ruleSet) scan(c chunk, skip []*rule) (matches []Match) {
	windows := map[*rule][]window{}
	set.eachKeyword(c, func(at int, rules []*rule) {
		for _, r := range rules {
			if slices.Contains(skip, r) {
				continue
			}
			w, all := c.around(at, r.multiline), windows[r]
			if last := len(all) - 1; last >= 0 && w.start <= all[last].end {
				all[last].end = max(all[last].end, w.end)
			} else {
				windows[r] = append(all, w)
			}
		}
	})
	for r, all := range windows {
		line, counted := c.line, 0
		for _, w := range all {
			if r.quick != nil && !r.quick.Match(c.text[w.start:w.end]) {
				continue
			}
			line, counted = line+bytes.Count(c.text[counted:w.start], []byte("\n")), w.start
			for _, finding := range r.detector.DetectBytes(c.text[w.start:w.end]) {
				lead, _, _ := strings.Cut(finding.Match, finding.Secret)
				matches = append(matches, Match{Detector: r.id, Line: line + finding.StartLine + strings.Count(lead, "\n"), Secret: strings.Clone(finding.Secret)})
			}
		}
	}
	return matches
}

// minRun is the length of the shortest secret with its keyword.
const minRun = 12

var isText = func() (table [256]bool) {
	for b := range table {
		table[b] = b >= ' ' && b < 0x7f || b == '\n' || b == '\r' || b == '\t'
	}
	return table
}()

// eachKeyword looks only at runs of text, and so passes over binary content in strides.
func (set *ruleSet) eachKeyword(c chunk, found func(at int, rules []*rule)) {
	var lower []byte
	for probe := minRun - 1; probe < len(c.text); probe += minRun {
		if !isText[c.text[probe]] {
			continue
		}
		start, end := probe, probe
		for start > 0 && isText[c.text[start-1]] {
			start--
		}
		for end < len(c.text) && isText[c.text[end]] {
			end++
		}
		if probe = end; end-start < minRun {
			continue
		}
		lower = append(lower[:0], c.text[start:end]...)
		for i, b := range lower {
			if b-'A' < 26 {
				lower[i] = b + 'a' - 'A'
			}
		}
		set.keywords.Walk(lower, func(last, length, keyword int64) bool {
			if at := start + int(last-length+1); at >= c.from && at < c.to {
				found(at, set.byKeyword[keyword])
			}
			return true
		})
	}
}

// around returns the whole lines near a keyword, as far as a secret can reach.
func (c chunk) around(at int, multiline bool) window {
	w := window{max(at-reachBack, 0), min(at+reachForward, len(c.text))}
	if multiline {
		return w
	}
	// An assignment may break its line just before or after the operator.
	if i := bytes.LastIndexByte(c.text[w.start:max(at-10, w.start)], '\n'); i >= 0 {
		w.start += i + 1
	}
	after := min(at+50, w.end)
	if i := bytes.IndexByte(c.text[after:w.end], '\n'); i >= 0 {
		w.end = after + i + 1
	}
	return w
}
