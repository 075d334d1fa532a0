package safetext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestNothingActsOnATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		line := Cut(Line(text), rapid.IntRange(0, 50).Draw(t, "limit"))
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }) {
			t.Fatalf("got %q", line)
		}
	})
}

func TestOrdinaryTextIsUntouched(t *testing.T) {
	if got := Block("née 名前 \"x\"\n\ty\\\x1b\xff"); got != "née 名前 \"x\"\n\ty\\"+`\x1b\xff` {
		t.Fatalf("got %q", got)
	}
}
