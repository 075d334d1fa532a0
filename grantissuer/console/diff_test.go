package console

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

const sampleDiff = `diff --git a/a b.go b/a b.go
index 1111111..2222222 100644
--- a/a b.go
+++ b/a b.go
@@ -7,2 +7,2 @@ func main() {
 	x := "one"
-	return
+diff --git a/fake b/fake
diff --git a/old "b/new\n"
similarity index 100%
rename from old
rename to "new\n"
diff --git a/run b/run
old mode 100644
new mode 100755
`

func TestSplitDiff(t *testing.T) {
	var got []string
	for _, f := range splitDiff(sampleDiff) {
		got = append(got, fmt.Sprintf("%q %q %s +%d -%d", f.From, f.Path, f.Notes, f.Plus, f.Minus))
	}
	if want := []string{`"" "a b.go" [] +1 -1`, `"old" "new\n" [] +0 -0`, `"" "run" [mode changed executable] +0 -0`}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// An approver sees every added line whole, however it is coloured.
func FuzzDiff(f *testing.F) {
	if files := splitDiff(sampleDiff); len(files) != 3 || len(files[0].render()) == 0 {
		f.Fatalf("the seed is shown as %+v", files)
	}
	f.Add(sampleDiff)
	f.Fuzz(func(t *testing.T, diff string) {
		for _, file := range splitDiff(diff) {
			var shown, added strings.Builder
			for _, line := range file.render() {
				for _, s := range line.Spans {
					if line.Kind == "add" {
						shown.WriteString(s.Text)
					}
				}
			}
			for line := range strings.SplitSeq(file.text, "\n") {
				if text, isAdded := strings.CutPrefix(line, "+"); isAdded {
					added.WriteString(safetext.Block(regexp.MustCompile("\r$").ReplaceAllString(text, "␍")))
				}
			}
			if shown.String() != added.String() {
				t.Fatalf("%q is shown as %q", added.String(), shown.String())
			}
		}
	})
}
