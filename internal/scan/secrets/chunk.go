package secrets

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
)

// span is a range of bytes.
type span struct{ start, end int }

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

// chunk is part of a content. It answers for the secrets that start in text[from:to]; the rest is their context.
type chunk struct {
	text     []byte
	from, to int
	// The place and the line of its first byte in the content.
	offset, line int
	// changed, where set, holds what an edit has changed. Only a match that touches one of these counts.
	changed []span
}

// hit is a secret in a chunk.
type hit struct {
	rule         *rule
	secret       string
	match, place span // in the chunk: all that the rule matched, and the secret
	decoded      bool
}

// pass runs the rules over one text: a chunk, or a decoding of it.
type pass struct {
	*ruleSet
	file  *file
	layer *layer
	// resume holds, for each rule that has matched, where it may match again.
	resume map[*rule]int
	// assigned is that place for the generic rule, which matches far more often.
	assigned int
	windows  map[*rule][]span
	hits     *[]hit
}

// scan returns the secrets in a chunk, in their order.
func (set *ruleSet) scan(c chunk, f file) (matches []Match) {
	var hits []hit
	eachLayer(c.text, func(l *layer) {
		p := pass{ruleSet: set, file: &f, layer: l, hits: &hits}
		set.starts.each(l.text, p.try)
		p.scanWindows()
	})
	line, counted := c.line, 0
	for _, h := range withoutRepeats(hits) {
		if h.place.start < c.from || h.place.start >= c.to {
			continue
		}
		if c.changed != nil && !slices.ContainsFunc(c.changed, h.match.overlaps) {
			continue
		}
		line += bytes.Count(c.text[counted:h.place.start], []byte("\n"))
		counted = h.place.start
		saved := string(c.text[h.place.start:h.place.end])
		matches = append(matches, Match{Detector: h.rule.id, Line: line, Secret: h.secret, Saved: saved})
	}
	return matches
}

// withoutRepeats keeps one hit for each secret, in the order of their places.
func withoutRepeats(hits []hit) (kept []hit) {
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(a.place.start-b.place.start, a.compare(b)) })
	for _, h := range hits {
		n := len(kept) - 1
		for n >= 0 && kept[n].place.overlaps(h.place) && !h.repeats(kept[n]) {
			n--
		}
		switch {
		case n < 0 || !kept[n].place.overlaps(h.place):
			kept = append(kept, h)
		case h.compare(kept[n]) < 0:
			kept[n] = h
		}
	}
	slices.SortStableFunc(kept, func(a, b hit) int { return a.place.start - b.place.start })
	return kept
}

func (h hit) guesses() bool { return h.rule.id == genericRule }

// repeats reports whether two hits at one place are of the same secret, perhaps in different layers.
func (h hit) repeats(other hit) bool {
	sameRule := h.rule == other.rule && (h.decoded || other.decoded)
	return h.secret == other.secret || sameRule || h.decoded && h.guesses() || other.decoded && other.guesses()
}

// compare puts first the better name for a secret: by a rule that knows its kind, as it stands, and whole.
func (h hit) compare(other hit) int {
	last := func(a, b bool) int {
		switch {
		case a == b:
			return 0
		case a:
			return 1
		}
		return -1
	}
	return cmp.Or(last(h.guesses(), other.guesses()), last(h.decoded, other.decoded),
		len(other.secret)-len(h.secret), h.rule.index-other.rule.index)
}

// try runs a rule where its first three bytes stand.
func (p *pass) try(at int, r *rule) {
	if r == p.generic {
		p.tryAssignment(at)
		return
	}
	text := p.layer.text
	rest := text[at:min(at+reachForward, len(text))]
	// An underscore starts a word here, as it does in a file's name.
	midWord := at > 0 && isAlphanumeric[text[at-1]] && isAlphanumeric[text[at]]
	if !r.trigger.MayMatch(rest, midWord) || at < p.resume[r] || !p.file.isFor(r) {
		return
	}
	if r.inWindow != nil {
		p.addWindow(r, at)
	} else if groups := r.regex.FindSubmatchIndex(rest); groups != nil {
		p.resumeAt(r, p.judge(r, at, groups))
	}
}

func (p *pass) resumeAt(r *rule, at int) {
	if p.resume == nil {
		p.resume = map[*rule]int{}
	}
	p.resume[r] = at
}

// judge takes a match of a rule's expression, whose groups count from offset, and returns where its secret ends.
func (p *pass) judge(r *rule, offset int, groups []int) int {
	group := func(n int) span { return span{offset + groups[2*n], offset + groups[2*n+1]} }
	match, secret := group(0), group(r.secretGroup)
	for n := 1; r.secretGroup == 0 && n < len(groups)/2; n++ {
		if groups[2*n] < groups[2*n+1] {
			secret = group(n)
			break
		}
	}
	if text := p.layer.text; r.accepts(text[match.start:match.end], text[secret.start:secret.end]) {
		p.add(r, match, secret)
	}
	return secret.end
}

func (p *pass) add(r *rule, match, secret span) {
	if len(*p.hits) > MaxMatches {
		return // the scan fails anyway
	}
	*p.hits = append(*p.hits, hit{
		rule: r, secret: string(p.layer.text[secret.start:secret.end]), decoded: p.layer.parent != nil,
		match: p.layer.source(match), place: p.layer.source(secret),
	})
}

// addWindow notes the lines around a keyword, as far as a secret can reach. Windows that meet become one.
func (p *pass) addWindow(r *rule, at int) {
	text, windows := p.layer.text, p.windows[r]
	w := span{at, at}
	for n, first := 0, max(at-reachBack, 0); n <= r.linesBack && w.start > first; n++ {
		w.start = first + max(bytes.LastIndexByte(text[first:w.start], '\n'), 0)
	}
	for n, last := 0, min(at+reachForward, len(text)); n <= r.linesOn && w.end < last; n++ {
		if end := bytes.IndexByte(text[w.end:last], '\n'); end >= 0 {
			w.end += end + 1
		} else {
			w.end = last
		}
	}
	if n := len(windows) - 1; n >= 0 && w.start <= windows[n].end {
		windows[n].end = max(windows[n].end, w.end)
		return
	}
	if p.windows == nil {
		p.windows = map[*rule][]span{}
	}
	p.windows[r] = append(windows, w)
}

func (p *pass) scanWindows() {
	for r, windows := range p.windows {
		hasWord := sync.OnceValue(func() bool {
			return r.needsWord == nil || r.needsWord.MayMatch(p.layer.text, false)
		})
		for _, w := range windows {
			text := p.layer.text[w.start:w.end]
			if !r.inWindow.MayMatch(text, false) || !hasWord() {
				continue
			}
			for _, groups := range r.regex.FindAllSubmatchIndex(text, -1) {
				p.judge(r, w.start, groups)
			}
		}
	}
}
