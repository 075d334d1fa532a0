package shell

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestCommands(t *testing.T) {
	for script, want := range map[string]string{
		"cd x && /usr/bin/git -C y -c a=b push origin": "cd x|git push origin",
		`g\it 'pu'"sh"; GIT push; git-push`:            "git push|git push|git push",
		"echo $(git push) | tee out":                   "echo $(git push)|git push|tee out",
		"git {push,origin}":                            "git push origin",
		"sudo -u x timeout 5 git push":                 "sudo -u x timeout 5 git push|git push",
		"bash <<EOF\ngit push\nEOF":                    "git push",
		`find . -exec git push \;`:                     "find . -exec git push ;|git push",
		"command -v git; echo 'git push' # git push":   "echo git push",
		"f() { git push; }; if true; then f; fi":       "git push|true|f",
		"git push\r\n":                                 "git push",
	} {
		if got, err := Read(script).Commands(); strings.Join(got, "|") != want || err != nil {
			t.Errorf("%q gives %q, %v", script, got, err)
		}
	}
}

func TestWhatCannotBeKnownIsAnError(t *testing.T) {
	for _, script := range []string{
		"$GIT push", "git $VERB", "git pu*h", "echo git push | sh", "git -c alias.x=push x", "echo push | xargs git", `sh -c "$LINE"`, "git 'push",
		strings.Repeat("env ", 100) + "git push", strings.Repeat("$(", 30_000), "echo " + strings.Repeat("{a,b}", 40), strings.Repeat("a", MaxSize+1),
	} {
		if got, err := Read(script).Commands(); err == nil {
			t.Errorf("%.80q gives %.80q", script, got)
		}
	}
}

func TestNoWrappingHidesACommand(t *testing.T) {
	wrappings := []string{"true && %s", "(%s)", "x=$( %s)", "sh -c %q", "eval %q", "env -i A=1 bash -lc %q", "nohup sh -ec %q &\nwait", "for i in 1; do %s; done"}
	rapid.Check(t, func(t *rapid.T) {
		script := "git -C x push"
		for _, wrapping := range rapid.SliceOfN(rapid.SampledFrom(wrappings), 1, 4).Draw(t, "wrappings") {
			quoted, _ := syntax.Quote(script, syntax.LangBash)
			script = strings.NewReplacer("%s", " "+script, "%q", quoted).Replace(wrapping)
		}
		if got, err := Read(script).Commands(); !slices.Contains(got, "git push") {
			t.Fatalf("%q gives %q, %v", script, got, err)
		}
	})
}

func FuzzCommands(f *testing.F) {
	const plain = "cd x && ls | wc -l"
	if got, err := Read("git push\n" + plain).Commands(); err != nil || !slices.Contains(got, "wc -l") {
		f.Fatalf("the seed gives %q, %v", got, err)
	}
	f.Add(plain)
	f.Add("env -S 'sh -c \"ls {a,b} $(id)\"' <<<x | xargs -n 1 find . -exec echo $'\\x41' +")
	f.Fuzz(func(t *testing.T, script string) {
		if got, err := Read("git push\n" + script).Commands(); err == nil && !slices.Contains(got, "git push") {
			t.Fatalf("got %q", got)
		}
	})
}
