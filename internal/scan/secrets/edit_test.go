package secrets

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func lockLines(count int) (lines []string) {
	for n := range count {
		lines = append(lines, fmt.Sprintf("package-%d, version 1.%d\n", n, n%7))
	}
	return lines
}

// Scanning an edit finds each secret that it adds, on its line, and none that stands far from it.
func TestEditFindsWhatItAdds(t *testing.T) {
	old := lockLines(20_000)
	rapid.Check(t, func(t *rapid.T) {
		edited, want := slices.Clone(old), map[string]bool{}
		for range rapid.IntRange(1, 4).Draw(t, "edits") {
			at := rapid.IntRange(0, len(edited)).Draw(t, "at")
			removed := min(rapid.SampledFrom([]int{0, 1, 3000}).Draw(t, "removed"), len(edited)-at)
			additions := [][]string{nil, {token() + "\n"}, {privateKey() + "\n"}, lockLines(2000)}
			added := rapid.SampledFrom(additions).Draw(t, "added")
			edited = slices.Replace(edited, at, at+removed, added...)
		}
		after := strings.Join(edited, "")
		whole, _ := Find(t.Context(), "", []byte(after))
		for _, m := range whole {
			want[fmt.Sprint(m.Line, m.Secret)] = true
		}
		found := scanEdit(t, strings.Join(old, ""), after)
		unwanted := func(m Match) bool { return !want[fmt.Sprint(m.Line, m.Secret)] }
		if len(found) != len(whole) || slices.ContainsFunc(found, unwanted) {
			t.Fatalf("got %+v, want %+v", found, whole)
		}
	})
}

func scanEdit(t rapid.TB, before, after string) []Match {
	s, err := NewScanner[int](context.Background())
	if err != nil {
		t.Fatal(err)
	}
	scanErr := s.ScanEdit(0, Content{}, []byte(before), []byte(after))
	found, err := s.Wait()
	if scanErr != nil || err != nil {
		t.Fatal(scanErr, err)
	}
	return found[0]
}

func TestEditThatCompletesASecret(t *testing.T) {
	key, value, secret := privateKey(), some(mixed, 30), token()
	filler := strings.Join(lockLines(5000), "")
	for name, c := range map[string]struct {
		before, after string
		want          int
	}{
		"a new body":     {key, strings.Replace(key, strings.Split(key, "\n")[24], some(mixed, 64), 1), 1},
		"a new name":     {"name =\n " + value, "secret =\n " + value, 1},
		"a deletion":     {secret[:20] + " and " + secret[20:], secret, 1},
		"the next line":  {secret + "\nold line", secret + "\nnew line", 0},
		"nothing at all": {secret, secret, 0},
	} {
		if got := scanEdit(t, filler+c.before+"\n"+filler, filler+c.after+"\n"+filler); len(got) != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEditCostsWhatItAdds(t *testing.T) {
	old := lockLines(100_000)
	edited := slices.Clone(old)
	edited[10], edited[50_000], edited[99_000] = "a\n", "", "b\nc\n"
	scanned := 0
	for c := range editedChunks([]byte(strings.Join(old, "")), []byte(strings.Join(edited, ""))) {
		scanned += len(c.text)
	}
	if scanned == 0 || scanned > 3*2*Reach+100 {
		t.Fatalf("three small edits cost %d bytes", scanned)
	}
}

func TestSearchFindsWholeValuesOnly(t *testing.T) {
	key, secret := privateKey(), token()
	similar := strings.Replace(key, strings.Split(key, "\n")[9], some(mixed, 64), 1)
	for text, want := range map[string]int{
		secret: 1, encoded("a " + secret): 1, secret[:39]: 0,
		strings.ReplaceAll(key, "\n", "\r\n    "): 1, inJSON(key): 1, similar: 0,
	} {
		search := NewSearch(scan(t, "", key+"\n"+secret))
		got, err := search.In(strings.NewReader(text), int64(len(text)))
		if len(got) != want || err != nil || search.Done() {
			t.Errorf("%.60q: got %.60q, %v", text, got, err)
		}
	}
}
