package gitconfig

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestValuesReadsWhatGitLists(t *testing.T) {
	cmd := exec.Command("git", "config", "-z", "--file", "-", "--list")
	cmd.Stdin = strings.NewReader("[a \"B c\"]\nlines = \"x\\ny\"\nalone\nempty =\nlines = again\n")
	listing, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	want := []Entry{{"a.B c.lines", "x\ny", true}, {"a.B c.empty", "", true}, {"a.B c.lines", "again", true}}
	if got := Values(string(listing)); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
