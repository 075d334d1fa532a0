package lfsagent

import (
	"os"
	"slices"
	"testing"
)

func TestDescribeProcess(t *testing.T) {
	argv, parent, err := describeProcess(os.Getpid())
	if err != nil || parent != os.Getppid() || !slices.Equal(argv, os.Args) {
		t.Errorf("got %q, %d, %v", argv, parent, err)
	}
}

// Every prune is checked, and so is a caller that is not known. An everyday download is not.
func TestWhichCallersPrune(t *testing.T) {
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "lfs.pruneverifyremotealways")
	t.Setenv("GIT_CONFIG_VALUE_0", "yes")
	for _, c := range []struct{ words, want []string }{
		{[]string{"prune"}, []string{}},
		{[]string{"-c", "prune", "--recent"}, []string{"-c", "--recent"}},
		{[]string{"fetch", "-rp", "origin"}, []string{}},
		{[]string{"fetch", "--prune"}, []string{}},
		{nil, []string{"--force"}},
		{[]string{"fetch", "origin", "prune"}, nil},
		{[]string{"filter-process"}, nil},
	} {
		got := parseCaller(1, c.words).verifiedPrune()
		if !slices.Equal(got, c.want) || (got == nil) != (c.want == nil) {
			t.Errorf("git lfs %q: got %#v, want %#v", c.words, got, c.want)
		}
	}
}
