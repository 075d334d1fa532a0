package baseurl

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestParseOrigin(t *testing.T) {
	for typed, want := range map[string]string{
		" HTTPS://Git.Example.com:443/ ": "https://git.example.com",
		"https://host:8443":              "https://host:8443",
		"http://127.0.0.1:80":            "http://127.0.0.1",
		"http://[::1]:8080/":             "http://[::1]:8080",
		"http://LocalHost":               "http://localhost",
		"http://localhost.example.com":   "",
		"git.example.com":                "",
		"https://user:pw@host":           "",
		"https://host/path":              "",
		"https://host?x":                 "",
		`https://ho"st`:                  "",
	} {
		if got, err := ParseOrigin(typed); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", typed, got, err)
		}
	}
}

func TestNormalFormIsStableAndSafeInConfig(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "B", ".", ":", "443", ":443", "/", "[", "]", "::1", "%41", `"`, "\n", "@", "#"})
	rapid.Check(t, func(t *rapid.T) {
		origin, err := ParseOrigin("https://" + strings.Join(rapid.SliceOfN(pieces, 0, 6).Draw(t, "pieces"), ""))
		if err != nil {
			return
		}
		if again, err := ParseOrigin(origin); again != origin || strings.ContainsAny(origin, "\"\n#@%") {
			t.Fatalf("%q became %q, %v", origin, again, err)
		}
	})
}

func FuzzOrigin(f *testing.F) {
	seeds := map[string]string{
		"https://Git.Example.com:443/": "https://git.example.com",
		"http://[::1]:80":              "http://[::1]",
	}
	for seed, want := range seeds {
		if got, err := ParseOrigin(seed); err != nil || got != want {
			f.Fatalf("the seed %q gives %q, %v", seed, got, err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		origin, err := ParseOrigin(typed)
		if again, againErr := ParseOrigin(origin); err == nil && (againErr != nil || again != origin || strings.ContainsAny(origin, "\"\\\n ")) {
			t.Fatalf("%q gives %q, and then %q, %v", typed, origin, again, againErr)
		}
	})
}
