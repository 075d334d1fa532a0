package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"html"
	"slices"
	"sort"
	"sync"
)

// layer is a text, or what some parts of a text stand for. No encoding is guessed: each decoder
// takes whatever has its shape, and the rules read every layer, so a wrong decoding hides nothing.
type layer struct {
	text   []byte
	parent *layer
	marks  []mark
}

// mark says where a layer's bytes come from: from here on, each out bytes stand for in bytes of the parent.
type mark struct {
	at, from int32
	out, in  int16
}

var layers = sync.Pool{New: func() any { return new(layer) }}

// eachLayer visits the text and its decodings. Each decoder applies once, so base64 within base64 stays closed.
func eachLayer(text []byte, visit func(*layer)) {
	(&layer{text: text}).descend(visit, (*layer).narrow, (*layer).unescape, (*layer).decodeBase64)
}

func (l *layer) descend(visit func(*layer), decoders ...func(*layer)) {
	visit(l)
	child := layers.Get().(*layer)
	defer layers.Put(child)
	for n, decode := range decoders {
		*child = layer{text: child.text[:0], marks: child.marks[:0], parent: l}
		decode(child)
		if len(child.text) > 0 {
			child.descend(visit, slices.Concat(decoders[:n], decoders[n+1:])...)
		}
	}
	child.parent = nil
}

// source returns the bytes of the undecoded text that some bytes of the layer come from.
func (l *layer) source(s span) span {
	if l.parent == nil {
		return s
	}
	origin := func(at int) span {
		m := l.marks[sort.Search(len(l.marks), func(n int) bool { return int(l.marks[n].at) > at })-1]
		start := int(m.from) + (at-int(m.at))/int(m.out)*int(m.in)
		return span{min(start, len(l.parent.text)-1), min(start+int(m.in), len(l.parent.text))}
	}
	start := origin(s.start).start
	return l.parent.source(span{start, max(origin(s.end-1).end, start+1)})
}

func (l *layer) mark(from, out, in int) {
	l.marks = append(l.marks, mark{int32(len(l.text)), int32(from), int16(out), int16(in)})
}

// copy takes some bytes of the parent as they are.
func (l *layer) copy(start, end int) {
	if start < end {
		l.mark(start, 1, 1)
		l.text = append(l.text, l.parent.text[start:end]...)
	}
}

// endPart keeps a rule from matching across two parts that did not stand together.
func (l *layer) endPart(from int) {
	l.mark(from, 1, 0)
	l.text = append(l.text, "\n\x01\n"...)
}

// minText is the length of the shortest secret with its keyword.
const minText = 12

// narrow takes the runs of ASCII in UTF-16 or UTF-32, of either byte order.
func (l *layer) narrow() {
	text := l.parent.text
	const stride = minText
	for probe, done := 0, 0; probe+4 < len(text); probe += stride {
		if text[probe] != 0 && text[probe+1] != 0 {
			continue
		}
		start, end, width := wideRun(text, probe, done)
		if width == 0 || (end-start)/width < minText {
			continue
		}
		l.mark(start, 1, width)
		for at := start; at < end; at += width {
			l.text = append(l.text, text[at])
		}
		l.endPart(end)
		probe, done = end, end
	}
}

// wideRun returns the run of wide characters near a place, which starts no earlier than first.
func wideRun(text []byte, near, first int) (start, end, width int) {
	start = near
	for start < near+3 && text[start] == 0 {
		start++
	}
	follows := func(at int) bool { // whether the characters at this place and the next belong together
		next := at + width
		return next < len(text) && isText[text[at]] && isText[text[next]] &&
			text[at+1] == 0 && text[next-1] == 0 && text[at+width/2] == 0
	}
	for _, width = range []int{2, 4} {
		if !follows(start) {
			continue
		}
		for end = start; follows(end); {
			end += width
		}
		for start-width >= first && follows(start-width) {
			start -= width
		}
		return start, end + 1, width
	}
	return 0, 0, 0
}

// unescape takes the lines that have an escape of a string, a URL or HTML.
func (l *layer) unescape() {
	text := l.parent.text
	starts := newCursor(text, `\%&`)
	copied, open := 0, false // how far the text has been taken, and whether that is within a line
	endLine := func(before int) {
		rest := text[copied:before]
		if end := bytes.IndexByte(rest, '\n'); end >= 0 || len(rest) > reachForward || before == len(text) {
			end = copied + inLine.span(rest, reachForward)
			l.copy(copied, end)
			l.endPart(end)
			copied, open = end, false
		}
	}
	for at := starts.next(0); at < len(text); {
		char, length := readEscape(text[at:])
		if length == 0 {
			at = starts.next(at + 1)
			continue
		}
		if open {
			endLine(at)
		}
		if !open {
			copied, open = at-inLine.spanBack(text[copied:at], reachBack), true
		}
		l.copy(copied, at)
		l.mark(at, 1, length)
		l.text = append(l.text, char)
		copied = at + length
		at = starts.next(copied)
	}
	if open {
		endLine(len(text))
	}
}

var inLine = setOf(printable[:1] + printable[2:]) // all but the newline

// cursor finds the next of a few bytes, at the speed of searching for one.
type cursor struct {
	text  []byte
	bytes string
	found [3]int // where each next stands, counted from one
}

func newCursor(text []byte, bytes string) *cursor { return &cursor{text: text, bytes: bytes} }

// next returns the text's length where there is none.
func (c *cursor) next(from int) int {
	first := len(c.text)
	for n := range c.found {
		if c.found[n] <= from {
			c.found[n] = len(c.text) + 1
			if at := bytes.IndexByte(c.text[from:], c.bytes[n]); at >= 0 {
				c.found[n] = from + at + 1
			}
		}
		first = min(first, c.found[n]-1)
	}
	return first
}

var backslashes = setOf(`\`)

// readEscape returns the ASCII character for which the start of the text stands, and how long that start is.
// Several backslashes count as one, since text that is escaped is often escaped again.
func readEscape(text []byte) (char byte, length int) {
	switch text[0] {
	case '%':
		return readHex(text, 1, "")
	case '&':
		end := bytes.IndexByte(text[:min(len(text), 8)], ';')
		if end < 0 {
			return 0, 0
		}
		if plain := html.UnescapeString(string(text[:end+1])); len(plain) == 1 {
			return plain[0], end + 1
		}
		return 0, 0
	}
	at := backslashes.span(text, 8)
	if at == len(text) {
		return 0, 0
	}
	switch char := text[at]; char {
	case 'n':
		return '\n', at + 1 + nextString(text[at+1:])
	case 'r':
		return '\r', at + 1
	case 't':
		return '\t', at + 1
	case 'x':
		return readHex(text, at+1, "")
	case 'u':
		return readHex(text, at+1, "00")
	case '"', '\'', '`', '/', '=', ':', '_', '-', '.', '+', '~':
		return char, at + 1
	}
	return 0, 0
}

var betweenStrings = setOf(" \t\r\n,+")

// nextString returns the length of what parts two strings that are lines of one text, as in a notebook's cell.
func nextString(text []byte) int {
	if !hasPrefix(text, `"`) {
		return 0
	}
	end := 1 + betweenStrings.span(text[1:], 80)
	if !hasPrefix(text[end:], `"`) || bytes.IndexByte(text[:end], '\n') < 0 {
		return 0
	}
	return end + 1
}

// readHex reads a lead and two digits at a place.
func readHex(text []byte, at int, lead string) (char byte, length int) {
	var decoded [1]byte
	end := at + len(lead) + 2
	if end > len(text) || string(text[at:end-2]) != lead ||
		!isHexInEitherCase[text[end-2]] || !isHexInEitherCase[text[end-1]] {
		return 0, 0
	}
	if _, err := hex.Decode(decoded[:], text[end-2:end]); err != nil || !isText[decoded[0]] {
		return 0, 0
	}
	return decoded[0], end
}

var (
	isHexInEitherCase = setOf(digits + "abcdefABCDEF")
	inBase64          = setOf(alphanumeric + "+/-_")
	isIndent          = setOf(" \t\r")
)

const (
	minBase64 = 16
	// minWrapped is the shortest line that the next one is taken to continue.
	minWrapped = 60
	// maxLabel bounds the name in front of some base64 that is read along with it.
	maxLabel = 48
)

// decodeBase64 takes the runs of base64 that stand for text, also where they are wrapped into lines.
func (l *layer) decodeBase64() {
	text := l.parent.text
	var lines []span
	for probe, done := minBase64-1, 0; probe < len(text); probe += minBase64 {
		if !inBase64[text[probe]] {
			continue
		}
		start := probe - inBase64.spanBack(text[done:probe], minBase64)
		probe += inBase64.span(text[probe:], len(text))
		if probe-start < minBase64 {
			continue
		}
		lines = wrappedLines(text, append(lines[:0], span{start, probe}))
		label := start - inLine.spanBack(text[done:start], maxLabel)
		// A run that the chunk's edge has cut may start anywhere within a group of four.
		for skip := 0; skip < 4 && (skip == 0 || start == 0); skip++ {
			lines[0].start = start + skip
			l.decodeRun(label, lines)
		}
		probe = lines[len(lines)-1].end
		done = probe
	}
}

// wrappedLines adds the lines that continue a first one.
func wrappedLines(text []byte, lines []span) []span {
	for {
		last := lines[len(lines)-1]
		length := last.end - last.start
		at := last.end + isIndent.span(text[last.end:], 2)
		if length < minWrapped || length%4 != 0 || at == len(text) || text[at] != '\n' {
			return lines
		}
		at += 1 + isIndent.span(text[at+1:], 80)
		next := inBase64.span(text[at:], length+1)
		if next < 2 || next > length {
			return lines
		}
		lines = append(lines, span{at, at + next})
	}
}

// decodeRun keeps what some lines of base64 stand for, behind their label, unless no text is in it.
func (l *layer) decodeRun(label int, lines []span) {
	textBefore, marksBefore := len(l.text), len(l.marks)
	l.copy(label, lines[0].start)
	decodedFrom := len(l.text)
	for _, line := range lines {
		encoded := l.parent.text[line.start:line.end]
		encoding := base64.RawStdEncoding
		if bytes.IndexByte(encoded, '-') >= 0 || bytes.IndexByte(encoded, '_') >= 0 {
			encoding = base64.RawURLEncoding
		}
		l.mark(line.start, 3, 4)
		l.text, _ = encoding.AppendDecode(l.text, encoded) // what stands before a fault is still worth reading
	}
	if holdsText(l.text[decodedFrom:]) {
		l.endPart(lines[len(lines)-1].end)
	} else {
		l.text, l.marks = l.text[:textBefore], l.marks[:marksBefore]
	}
}

var isTextOrZero = setOf(printable + "\x00")

func holdsText(data []byte) bool {
	for probe := minText - 1; probe < len(data); probe += minText {
		if isTextOrZero.spanBack(data[:probe], minText)+isTextOrZero.span(data[probe:], minText) >= minText {
			return true
		}
	}
	return false
}
