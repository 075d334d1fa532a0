package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// CODEOWNERS takes its patterns from .gitignore, so git can say what each must match.
func TestPathsMatchAsGitIgnores(t *testing.T) {
	dir := t.TempDir()
	git := func(input string, args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "core.excludesFile=" + os.DevNull}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, _ := cmd.Output() // check-ignore fails where nothing matches
		return string(out)
	}
	git("", "init", "--quiet")
	var paths words
	names := words{"a", "ab", "b.md", ".a"}
	for _, first := range names {
		paths = append(paths, first)
		for _, second := range names {
			paths = append(paths, first+"/"+second, first+"/"+second+"/a", first+"/ab/b.md/"+second)
		}
	}
	if got := git("", "rev-parse", "--is-inside-work-tree"); got != "true\n" {
		t.Fatalf("git has made no repository: %q", got)
	}
	segment := rapid.SampledFrom(words{"a", "ab", "b.md", "a*", "*.md", "?", "a?", "*", "**", "[ab]*"})
	rapid.Check(t, func(t *rapid.T) {
		segments := slices.Compact(rapid.SliceOfN(segment, 1, 3).Draw(t, "segments"))
		typed := rapid.SampledFrom(words{"", "/"}).Draw(t, "start") + strings.Join(segments, "/") +
			rapid.SampledFrom(words{"", "/"}).Draw(t, "end")
		if strings.HasSuffix(typed, "/*") {
			return // where CODEOWNERS differs from git, as TestPatterns shows
		}
		if err := os.WriteFile(filepath.Join(dir, ".git", "info", "exclude"), []byte(typed+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		ignored := strings.Fields(git(strings.Join(paths, "\n"), "check-ignore", "--no-index", "--stdin"))
		compiled, err := syntax(pathSyntax).compile(words{typed})
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			if got := compiled.match(path, "ada"); got != slices.Contains(ignored, path) {
				t.Fatalf("%q on %q: got %v, and git says otherwise", typed, path, got)
			}
		}
	})
}

func TestPathRules(t *testing.T) {
	p := mustCompile(t,
		Rule{Name: "locked", Paths: words{"infra-*", "/deploy/prod*", "vendor/lib/"}, Effect: api.Deny},
		Rule{Name: "rest", Effect: api.Allow},
	).ForPush(ada)
	for file, want := range map[review.File]api.Effect{
		{Path: "infra-prod/main.tf"}:       api.Deny,
		{Path: "x/infra-prod/a/main.tf"}:   api.Deny,
		{Path: "deploy/production/values"}: api.Deny,
		{Path: "x/deploy/production"}:      api.Allow,
		{Path: "vendor/lib"}:               api.Allow,
		{Path: "vendor/lib", Link: true}:   api.Deny,
	} {
		ref := pushTo("x", review.Update)
		ref.Files = []review.File{file}
		if got := p.Decide(&review.Facts{}, ref); got.Effect != want {
			t.Errorf("%+v: got %s", file, got.Effect)
		}
	}
}
