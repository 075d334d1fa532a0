package route

import (
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

var table = Table{"https://forge.example": {Names: []string{"Acme", "labs-*"}, Complete: true}}

func anyCase(t *rapid.T, word string) string {
	return strings.Map(func(r rune) rune {
		if rapid.Bool().Draw(t, "upper") {
			return unicode.ToUpper(r)
		}
		return r
	}, word)
}

func TestEverySpellingNamesItsOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "part") }
		host := pick("forge.example", "forge.example.org", "xforge.example")
		owner := pick("acme", "labs-1", "acme2", "oss")
		login := pick("", "git@", "forge.example@")
		authority := anyCase(t, pick("", "www.", "ssh.")+host) + pick("", ".")
		https := pick("https://", "gitgrant::https://", "https::https://")
		start := pick(
			https+pick(login, "a:p@s%zz@")+authority+pick("/", ":443/", ":/"),
			"http://"+login+authority+pick("/", ":80/", ":080//"),
			pick("ssh://", "git+ssh://", "git://")+login+authority+pick("/", ":2222/"),
			login+authority+pick(":", ":/"),
			"["+login+authority+":22]:")
		path := anyCase(t, owner) + "/app" + pick("", ".git")
		want := ""
		if host == "forge.example" && (owner == "acme" || owner == "labs-1") {
			want = "https://forge.example/" + path
		}
		url := start + path + pick("", "/")
		if got, err := table.Governed(Parse(url)); got != want || err != nil {
			t.Fatalf("%s is taken for %q, %v; want %q", url, got, err, want)
		}
	})
}

func TestDoubtIsRefusedOrGoverned(t *testing.T) {
	for _, path := range []string{"oss/../acme/app", "./acme/app", "%61cme/app", `oss\..\acme/app`} {
		if _, err := table.Governed(Parse("https://forge.example/" + path)); err == nil {
			t.Errorf("%s is not refused", path)
		}
	}
	unlisted := Table{"https://forge.example": {}}
	if url, _ := unlisted.Governed(Parse("git@forge.example:oss/app")); url == "" {
		t.Error("an owner is let go before the gateway has listed any")
	}
	others := []string{"https://forge.example:8443/acme/app", "./forge.example:acme/app", "file:///acme/app"}
	for _, other := range others {
		if url, _ := table.Governed(Parse(other)); url != "" {
			t.Errorf("%s is taken for %s", other, url)
		}
	}
}

func TestOnlyANewEnrolmentForgets(t *testing.T) {
	memory := Memory{}
	learn := func(folder, machine, owner string, complete bool, want string) {
		t.Helper()
		memory.Learn(folder, machine, Table{"o": {Names: []string{owner}, Complete: complete}})
		if got := strings.Join(memory.Table()["o"].Names, " "); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	learn("ada", "m1", "a", true, "a")
	learn("ada", "m1", "b", true, "a b")
	learn("bob", "m2", "c", true, "a b c")
	learn("ada", "m3", "d", false, "a b c d")
	learn("ada", "m3", "d", true, "c d")
}

func FuzzRemote(f *testing.F) {
	for _, seed := range []string{"ssh://git@Forge.example:22/acme/app.git", "[git@forge.example:22]:acme/app"} {
		if url, _ := table.Governed(Parse(seed)); !strings.HasPrefix(url, "https://forge.example/acme/app") {
			f.Fatalf("the seed %q is taken for %q", seed, url)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, remote string) {
		url, _ := table.Governed(Parse(remote))
		plain := strings.NewReplacer("[", "", "]", "").Replace(strings.ToLower(remote))
		if url != "" && !strings.Contains(plain, "forge.example") && !strings.Contains(remote, "%") {
			t.Fatalf("%q is taken for %s", remote, url)
		}
	})
}
