// Package passwords finds the secrets that only their place gives away, such as the login in a URL or the value
// of --password. It knows no kind of key, and so is small enough for the programs on an agent's machine.
package passwords

import (
	"regexp"
	"strings"
)

// Masked stands where a secret stood.
const Masked = "[secret]"

// syntaxBytes can end a word or start a command, where a shell or another language reads the text.
const syntaxBytes = " \t\r\n;&|`$()<>'\"\\"

// Marks says of each byte of a text whether it is hidden.
type Marks []bool

// MarkPlain hides text[from:to], up to the first byte that could start another word or a command.
func (m Marks) MarkPlain(text string, from, to int) {
	for at := from; at < to && strings.IndexByte(syntaxBytes, text[at]) < 0; at++ {
		m[at] = true
	}
}

// Apply returns the text with Masked for each run of hidden bytes.
func (m Marks) Apply(text string) string {
	var out strings.Builder
	for at, hidden := range m {
		switch {
		case !hidden:
			out.WriteByte(text[at])
		case at == 0 || !m[at-1]:
			out.WriteString(Masked)
		}
	}
	return out.String()
}

// span is a range of bytes. The zero span stands for what must never be hidden.
type span struct{ from, to int }

// word is a text without its quoting. Each of its bytes knows where it came from.
type word struct {
	text    string
	sources []span
}

func wholeText(text string) word {
	w := word{text, make([]span, len(text))}
	for at := range w.sources {
		w.sources[at] = span{at, at + 1}
	}
	return w
}

func (w word) slice(from, to int) word { return word{w.text[from:to], w.sources[from:to]} }

func (w word) from(at int) word { return w.slice(at, len(w.text)) }

// plain returns the word up to the first byte that could start another word or a command.
func (w word) plain() word {
	if end := strings.IndexAny(w.text, syntaxBytes); end >= 0 {
		return w.slice(0, end)
	}
	return w
}

type finder struct {
	source string
	marks  Marks
}

func newFinder(source string) *finder { return &finder{source, make(Marks, len(source))} }

func (f *finder) hide(w word) {
	for _, source := range w.sources {
		for at := source.from; at < source.to; at++ {
			f.marks[at] = true
		}
	}
}

// HideInText masks the passwords in any text, also those of a command that it quotes.
func HideInText(text string) string {
	// Every pattern needs one of these, and most names have none.
	if !strings.ContainsAny(text, " \t\n=:_") {
		return text
	}
	f := newFinder(text)
	f.prose(wholeText(text))
	return f.marks.Apply(text)
}

// InCommand marks the passwords in a line of shell. It marks only literal text, never an expansion or an operator.
func InCommand(line string) Marks {
	f := newFinder(line)
	f.script(wholeText(line), 0)
	return f.marks
}

var (
	longWord = regexp.MustCompile(`[A-Za-z0-9_-]{20,}`)
	objectID = regexp.MustCompile(`^(?:[0-9a-f]{20}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f-]{36})$`)
	// unreadable is a stretch that words, and names made of words, do not have.
	unreadable = regexp.MustCompile(`[0-9][A-Za-z]+[0-9]|[A-Z0-9]{16}|[A-Za-z0-9]{32}`)
)

// HideRandom is HideInText for a program that has no detectors: it also masks each long word that looks random.
func HideRandom(text string) string {
	return longWord.ReplaceAllStringFunc(HideInText(text), func(long string) string {
		if objectID.MatchString(long) || !unreadable.MatchString(long) {
			return long
		}
		return Masked
	})
}
