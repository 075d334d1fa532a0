package dfa

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func joined(most int, pieces ...string) *rapid.Generator[string] {
	some := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, most)
	return rapid.Map(some, func(s []string) string { return strings.Join(s, "") })
}

func answers(t *rapid.T, expr, text string) (got, want [2]bool) {
	atStart, startErr := AtStart(expr)
	anywhere, anywhereErr := Anywhere(expr)
	if startErr != nil || anywhereErr != nil {
		t.Fatal(startErr, anywhereErr)
	}
	got = [2]bool{atStart.MayMatch([]byte(text), false), anywhere.MayMatch([]byte(text), false)}
	matchesStart := regexp.MustCompile(`\A(?:` + expr + `)`).MatchString(text)
	return got, [2]bool{matchesStart, regexp.MustCompile(expr).MatchString(text)}
}

var plainPieces = []string{"a", "b", "[ab]{2,3}", "(?i:k)", "(?:a|bk)", "a*", ".", `[^a]`, `\s+`, "(?s:.){0,2}?"}

func TestExactOnASCIIWithoutAssertions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expr := joined(4, plainPieces...).Draw(t, "expr")
		for _, text := range rapid.SliceOfN(joined(8, "a", "b", "k", "K", " ", "\n"), 20, 20).Draw(t, "texts") {
			if got, want := answers(t, expr, text); got != want {
				t.Fatalf("%q: got %v, want %v", text, got, want)
			}
		}
	})
}

func TestNeverMissesAMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expr := joined(4, append(slices.Clone(plainPieces), `\b`, "$", "é")...).Draw(t, "expr")
		texts := joined(6, "a", "b", "\u212a", "é", "世", "\xff", "\x80", " ")
		for _, text := range rapid.SliceOfN(texts, 20, 20).Draw(t, "texts") {
			if got, want := answers(t, expr, text); want[0] && !got[0] || want[1] && !got[1] {
				t.Fatalf("%q: got %v, want %v", text, got, want)
			}
		}
	})
}

func TestFullTableSaysYes(t *testing.T) {
	d, err := Anywhere("a[ab]{20}c")
	if err != nil {
		t.Fatal(err)
	}
	text := rapid.StringOfN(rapid.RuneFrom([]rune("ab")), 50_000, 50_000, -1).Example(1)
	if !d.MayMatch([]byte(text), false) || len(d.states) > maxStates {
		t.Fatalf("it says no with %d states", len(d.states))
	}
}

func TestStarts(t *testing.T) {
	d, err := AtStart(`\b(?i:a)b[cd]+`)
	if err != nil {
		t.Fatal(err)
	}
	if starts, few := d.Starts("Aabcd", 4); !few || !slices.Equal(starts, []string{"Abc", "Abd", "abc", "abd"}) {
		t.Errorf("got %q, %v", starts, few)
	}
	if _, few := d.Starts("Aabcd", 3); few || d.MayMatch([]byte("abc"), true) {
		t.Error("the limit or the word's boundary is ignored")
	}
}
