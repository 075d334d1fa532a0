package caddymodules

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

func parseApp(block string) (*App, error) {
	tokens, err := caddyfile.Tokenize([]byte("gitgrant {"+block+"\n}"), "Caddyfile")
	if err != nil {
		return nil, err
	}
	app := new(App)
	return app, app.UnmarshalCaddyfile(caddyfile.NewDispenser(tokens))
}

// JSON is complete: what a Caddyfile can say is still valid once it has been adapted.
func FuzzCaddyfile(f *testing.F) {
	example, err := os.ReadFile("../Caddyfile.example")
	if err != nil {
		f.Fatal(err)
	}
	_, block, _ := strings.Cut(string(example), "\tgitgrant {")
	block, _, _ = strings.Cut(block, "\n\t}\n")
	more := "\noidc https://id.test {\nclient_id x\n}\ngroup g read\nnotify slack https://chat.test\n" +
		"limits {\nspool 1GiB\n}\nstore sqlite\nworkload ada {\nissuer https://ci.test\nclaim sub a*\n}\n" +
		"role t {\ntools read on property a=b\n}\nrule c {\ncommand \"rm *\"\nticket owner\n}"
	for _, seed := range []string{block, block + more} {
		if _, err := parseApp(seed); err != nil {
			f.Fatalf("a seed is refused: %v", err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, block string) {
		parsed, err := parseApp(block)
		if err != nil {
			return
		}
		var loaded App
		if err = json.Unmarshal(caddyconfig.JSON(parsed, nil), &loaded); err == nil {
			_, err = loaded.check()
		}
		if err != nil && utf8.ValidString(block) {
			t.Fatal(err)
		}
	})
}
