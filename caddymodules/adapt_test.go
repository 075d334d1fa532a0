package caddymodules

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"

	"github.com/gitgrant/gitgrant/tests/reference"
)

// Each Caddyfile in testdata/adapt adapts to the JSON beside it, and that JSON is a valid configuration.
// Users keep such JSON, so a change of a field's name or unit must show here.
func TestAdaptedJSON(t *testing.T) {
	files, err := filepath.Glob("testdata/adapt/*.caddyfile")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d fixtures: %v", len(files), err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			golden := strings.TrimSuffix(file, ".caddyfile") + ".json"
			reference.CheckFile(t, golden, adapt(t, text))
			reference.CheckFile(t, golden, adapt(t, bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))))
			if _, err := (&offline{file: golden}).load(); err != nil {
				t.Errorf("the JSON is refused: %v", err)
			}
		})
	}
}

func adapt(t *testing.T, caddyfile []byte) string {
	t.Helper()
	adapted, _, err := caddyconfig.GetAdapter("caddyfile").Adapt(caddyfile, nil)
	if err != nil {
		t.Fatal(err)
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, adapted, "", "\t"); err != nil {
		t.Fatal(err)
	}
	return indented.String() + "\n"
}
