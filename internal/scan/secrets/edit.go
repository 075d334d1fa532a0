package secrets

import (
	"bytes"
	"iter"
)

// anchorSize is how much two versions must share for the comparison to take up their common text again.
const anchorSize = 256

// editedChunks returns the chunks in which a secret that an edit has touched could start.
func editedChunks(before, after []byte) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		changed := changedSpans(before, after)
		line, counted := 1, 0
		for len(changed) > 0 {
			// A key's first marker may stand far before the change, and a name just before a value that stays.
			part, n := span{max(changed[0].start-reachForward, counted), 0}, 0
			for ; n < len(changed) && (n == 0 || changed[n].start-reachForward <= part.end); n++ {
				part.end = min(changed[n].end+reachBack, len(after))
			}
			line += bytes.Count(after[counted:part.start], []byte("\n"))
			counted = part.start
			for c := range chunksOf(after, part, line) {
				for _, s := range changed[:n] {
					c.changed = append(c.changed, span{s.start - c.offset, s.end - c.offset})
				}
				if !yield(c) {
					return
				}
			}
			changed = changed[n:]
		}
	}
}

// changedSpans returns spans of the new version outside which it is a copy of the old one. Each also takes in a
// byte on either side, since a deletion can make a secret of what it joins. Edits near each other share a span.
func changedSpans(before, after []byte) (changed []span) {
	for old, at := 0, 0; ; {
		same := commonPrefix(before[old:], after[at:])
		old, at = old+same, at+same
		if at == len(after) && old == len(before) {
			return changed
		}
		oldEnd, end := realign(before, after, old, at)
		shared := commonSuffix(before[min(old, oldEnd):oldEnd], after[at:end])
		changed = append(changed, span{max(at-1, 0), min(end-shared+1, len(after))})
		if end == len(after) {
			return changed
		}
		old, at = oldEnd, end
	}
}

// realign returns places past a difference from which both versions agree again, or else their ends.
// Its steps double, so its work is in proportion to the edit.
func realign(before, after []byte, old, at int) (int, int) {
	for step := reachForward; at+step+anchorSize <= len(after); step *= 2 {
		anchor := after[at+step:][:anchorSize]
		near := before[old:min(old+4*step, len(before))]
		if found := bytes.Index(near, anchor); found >= 0 {
			return old + found, at + step
		}
	}
	return len(before), len(after)
}

// block is how much is compared in one call, which the runtime does many bytes at a time.
const block = 512

func commonPrefix(a, b []byte) (n int) {
	limit := min(len(a), len(b))
	for n+block <= limit && bytes.Equal(a[n:n+block], b[n:n+block]) {
		n += block
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
