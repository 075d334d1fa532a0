package settings

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

var samples = map[Syntax][]string{
	JSON:             {"", "{}", `{"a":{"x":"kept"},"z":[1]}`, "{\r\n\t\"z\": 1e3,\r\n\t\"a\": {\"b\": {}, \"x\": \"kept\"}\r\n}\r\n"},
	JSONWithComments: {"{ // kept\n  \"a\": {\"x\": \"kept\"} /* kept */\n}"},
	TOML: {
		"", "z = 1 # kept", "# kept\n[a]\nx = 'kept'\n\n[z]\nlist = [\n  1, # kept\n]\n", "a.x = \"\"\"\nkept\n[a.b]\n\"\"\"\n",
		"a = { x = 'kept', b = { y = 1 } }\n", "[a.b.deeper]\nx = 'kept'\n[[z]]\ny = 2\n",
	},
}

// rest returns a document's values, less one and the tables that it leaves empty.
func rest(syntax Syntax, text []byte, path Path) string {
	var prune func(value any, path Path) any
	prune = func(value any, path Path) any {
		table, isTable := value.(map[string]any)
		if !isTable || len(path) == 0 {
			return nil
		}
		if table[path[0]] = prune(table[path[0]], path[1:]); table[path[0]] == nil {
			delete(table, path[0])
		}
		if len(table) == 0 {
			return nil
		}
		return table
	}
	return fmt.Sprint(prune(Get[any](Parse(syntax, text), nil), path))
}

// edit sets a value and removes it again. Either may be refused, but neither may change anything else.
func edit(t interface{ Fatalf(string, ...any) }, syntax Syntax, text []byte, path Path, value string) ([]byte, error) {
	d := Parse(syntax, text)
	Set(d, path, value)
	set, err := d.Bytes()
	if err != nil {
		return nil, err
	}
	if Get[string](Parse(syntax, set), path) != value || rest(syntax, set, path) != rest(syntax, text, path) {
		t.Fatalf("setting %q made %q of %q", path, set, text)
	}
	d.Remove(path)
	removed, err := d.Bytes()
	if err == nil && (Parse(syntax, removed).find(path) != nil || rest(syntax, removed, path) != rest(syntax, text, path)) {
		t.Fatalf("removing %q made %q of %q", path, removed, set)
	}
	return removed, err
}

func TestEditsChangeNothingElse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		syntax := rapid.SampledFrom([]Syntax{JSON, JSONWithComments, TOML}).Draw(t, "syntax")
		text, path := rapid.SampledFrom(samples[syntax]).Draw(t, "text"), rapid.SampledFrom([]Path{{"a", "new"}, {"a", "b", "new"}, {"new", "a key"}}).Draw(t, "path")
		got, err := edit(t, syntax, []byte(text), path, rapid.String().Draw(t, "value"))
		if err != nil || bytes.Count(got, []byte("kept")) != strings.Count(text, "kept") {
			t.Fatalf("%q became %q, %v", text, got, err)
		}
	})
}

func FuzzEdit(f *testing.F) {
	for syntax, texts := range samples {
		for _, text := range texts {
			if _, err := edit(f, syntax, []byte(text), Path{"a", "b", "new"}, "value"); err != nil {
				f.Fatalf("the seed %q is refused: %v", text, err)
			}
			f.Add(syntax == TOML, []byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, toml bool, text []byte) {
		_, _ = edit(t, map[bool]Syntax{true: TOML, false: JSONWithComments}[toml], text, Path{"a", "b", "new"}, "value")
	})
}
