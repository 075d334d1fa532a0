package reponame

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestSpellingsOfOneName(t *testing.T) {
	for _, typed := range []string{"acme/app", "Acme/App", "/acme/app.git", "acme/app.git/", "//acme/app/"} {
		if name, err := Parse(typed); err != nil || name.Key() != "acme/app" {
			t.Errorf("%q gave %q, %v", typed, name, err)
		}
	}
}

func TestNameMeansTheSameInAURL(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b", "/", "/", ".", "..", ".git", "%2e", "?", "#", "\n", `\`, "-"})
	rapid.Check(t, func(t *rapid.T) {
		name, err := Parse(strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), ""))
		if err != nil {
			return
		}
		u, err := url.Parse("https://host/" + string(name))
		if err != nil || path.Clean(u.Path) != "/"+string(name) || strings.Count(u.Path, "/") != 2 {
			t.Fatalf("%q became %v, %v", name, u, err)
		}
	})
}

func FuzzName(f *testing.F) {
	const seed = "/Acme/pay-api.git/"
	if name, err := Parse(seed); err != nil || !strings.EqualFold(string(name), "acme/pay-api") {
		f.Fatalf("the seed gives %q, %v", name, err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, typed string) {
		name, err := Parse(typed)
		if text := string(name); err == nil && (path.Clean("/"+text) != "/"+text || url.PathEscape(text) != strings.Replace(text, "/", "%2F", 1)) {
			t.Fatalf("%q gives %q, which means something else in a URL", typed, name)
		}
	})
}
