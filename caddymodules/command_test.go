package caddymodules

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func withRule(fields string) string {
	return `{"apps": {"gitgrant": {
		"public_url": "https://git.example.com",
		"upstreams": [{
			"url": "https://github.com",
			"credential": {"type": "token", "secret": "{env.TOKEN}", "repos": ["acme/app"]}
		}],
		"users": [{"name": "ada"}],
		"rules": [{"name": "main", "effect": "hold", "approvers": ["owner"], ` + fields + `}]
	}}}`
}

func saved(t *testing.T, config string) *offline {
	t.Helper()
	file := filepath.Join(t.TempDir(), "caddy.json")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return &offline{file: file}
}

func TestJSONTakesDays(t *testing.T) {
	app, err := saved(t, withRule(`"branches": ["main"], "timeout": "1d", "valid_for": "1d12h"`)).load()
	if err != nil {
		t.Fatal(err)
	}
	rule := app.Rules[0]
	if time.Duration(rule.Timeout) != 24*time.Hour || time.Duration(rule.ValidFor) != 36*time.Hour {
		t.Errorf("got %+v", rule)
	}
}

// The policy cannot import Caddy, so it has a duration of its own, which must read what Caddy's reads.
func TestDurationsReadAsCaddys(t *testing.T) {
	for _, text := range []string{
		`"1d"`, `"1.5d"`, `".5d"`, `"2d3h4m"`, `"1h1d"`, `"-1d"`, `"90s"`, `"0"`, `300000000000`,
		`"d"`, `"1.2.3d"`, `"1w"`, `"1 d"`, `""`, `"999999999d"`, `true`,
	} {
		var ours policy.Duration
		var theirs caddy.Duration
		ourErr := json.Unmarshal([]byte(text), &ours)
		theirErr := json.Unmarshal([]byte(text), &theirs)
		if int64(ours) != int64(theirs) || (ourErr == nil) != (theirErr == nil) {
			t.Errorf("%s: got %d, %v; Caddy gives %d, %v", text, ours, ourErr, theirs, theirErr)
		}
	}
}

// A time.Duration in the configuration would take only nanoseconds.
func TestNoOptionIsAPlainDuration(t *testing.T) {
	var walk func(path string, typ reflect.Type)
	walk = func(path string, typ reflect.Type) {
		switch kind := typ.Kind(); {
		case typ == reflect.TypeFor[time.Duration]():
			t.Errorf("%s must be a caddy.Duration", path)
		case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Map:
			walk(path, typ.Elem())
		case kind == reflect.Struct:
			for field := range typ.Fields() {
				if field.IsExported() && field.Tag.Get("json") != "-" {
					walk(path+"."+field.Name, field.Type)
				}
			}
		}
	}
	walk("App", reflect.TypeFor[App]())
	walk("EndpointHandler", reflect.TypeFor[EndpointHandler]())
}

func TestSimulateNamesTheCauseOfABadConfig(t *testing.T) {
	for _, c := range []struct{ config, want string }{
		{withRule(`"timeout": "soon"`), `"soon" is not a duration`},
		{withRule(`"branchs": ["main"]`), `unknown field "branchs"`},
		{withRule(`"branches": "main"`), "branches"},
		{withRule(`"changes": ["rewrite"]`), `unknown change "rewrite"`},
		{`{"apps": {"http": {}}}`, "has no gitgrant app"},
		{`{"apps": []}`, "cannot unmarshal array"},
	} {
		_, err := saved(t, c.config).simulate(t.Context(), api.Scenario{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
