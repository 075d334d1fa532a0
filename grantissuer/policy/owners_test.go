package policy

import (
	"strings"
	"testing"
)

func TestOwnersAreThoseThatARoleNames(t *testing.T) {
	for repos, want := range map[string]string{
		"Acme/app acme/*":         "acme",
		"*/* ** */docs":           "",
		"acme-*/app":              "acme-*",
		"{acme,corp}/{a,b}":       "acme corp",
		"{acme/a,{corp,labs}/**}": "acme corp labs",
		"{user}/*":                "ada",
		"team[!x]/*":              "team[^x]",
	} {
		// Nobody holds the role.
		role := Role{Name: "r", Upstream: "here", Push: Coverage{Repos: strings.Fields(repos)}}
		p, err := Compile(Config{Roles: []Role{role}}, []string{"here", "there"})
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(p.Owners("here", "ada"), " "); got != want {
			t.Errorf("%s names %q, want %q", repos, got, want)
		}
		if got := p.Owners("there", "ada"); got != nil {
			t.Errorf("%s names %q on another upstream", repos, got)
		}
	}
}
