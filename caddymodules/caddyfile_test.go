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

// JSON is complete: what a Caddyfile can say is still valid once it has been adapted.
func FuzzCaddyfile(f *testing.F) {
	example, err := os.ReadFile("../Caddyfile.example")
	if err != nil {
		f.Fatal(err)
	}
	_, block, _ := strings.Cut(string(example), "\tgitgrant {")
	block, _, _ = strings.Cut(block, "\n\t}\n")
	f.Add(block)
	f.Add(block + "\noidc https://id.test {\nclient_id x\n}\ngroup g read\nnotify slack https://chat.test\nlimits {\nspool 1GiB\n}\nstore sqlite\n" +
		"workload ada {\nissuer https://ci.test\nclaim sub a*\n}\nrole t {\ntools read on property a=b\n}\nrule c {\ncommand \"rm *\"\nticket owner\n}")
	f.Fuzz(func(t *testing.T, block string) {
		tokens, err := caddyfile.Tokenize([]byte("gitgrant {"+block+"\n}"), "Caddyfile")
		var parsed, loaded App
		if err != nil || parsed.UnmarshalCaddyfile(caddyfile.NewDispenser(tokens)) != nil {
			return
		}
		if err = json.Unmarshal(caddyconfig.JSON(&parsed, nil), &loaded); err == nil {
			_, err = loaded.check()
		}
		if err != nil && utf8.ValidString(block) {
			t.Fatal(err)
		}
	})
}
