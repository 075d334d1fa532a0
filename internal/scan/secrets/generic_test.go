package secrets

import (
	"strings"
	"testing"

	"github.com/zricethezav/gitleaks/v8/detect"
	"pgregory.net/rapid"

	_ "github.com/gitgrant/gitgrant/tests/seeded"
)

func TestOrdinarySourceIsNoFinding(t *testing.T) {
	for _, c := range [][2]string{
		{"gradle.lockfile", "io.grpc:grpc-api:1.60.0=default"},
		{"ios/Podfile.lock", "  KeychainAccess: " + some(hexDigits, 40)},
		{"keybindings.json", `"key": "ctrl+shift+down"`},
		{"keybindings.json", `"key": "ctrl+shift+f12"`},
		{"main.go", "dec.privateKey = ed25519PrivateKey"},
		{"spec.yaml", "openapi_commit: " + some(hexDigits, 40)},
	} {
		if got := scan(t, c[0], c[1]+"\n"); len(got) > 0 {
			t.Errorf("%s: got %+v", c[1], got)
		}
	}
}

// No name of a file or a variable carries a key through, except a bare hash where hashes belong.
func TestExemptionsCarryNoKey(t *testing.T) {
	for _, c := range [][2]string{
		{"Podfile.lock", "KeychainAccess: " + token()},
		{"Podfile.lock", "api_key: " + some(mixed, 40)},
		{"Podfile.lock", "DATADOG_KEY: " + some(hexDigits, 40)},
		{"gradle.lockfile", "api:1.60.0=" + token()},
		{"vendor/github.com/x/y.go", "api_key = " + some(mixed, 32)},
		{"config.yml", "KeychainAccess: " + some(hexDigits, 40)},
		{"config.yml", "db_password: Zebra-Quilt-Jump-73"},
	} {
		if got := scan(t, c[0], c[1]+"\n"); len(got) != 1 {
			t.Errorf("%s in %s: got %+v", c[1], c[0], got)
		}
	}
}

func TestRandomValuesUnderAnyAssignmentAgreeWithGitleaks(t *testing.T) {
	stock, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	rapid.Check(t, func(t *rapid.T) {
		one := func(items ...string) string { return rapid.SampledFrom(items).Draw(t, "part") }
		for range 10 {
			alphabet := one(mixed, hexDigits, mixed+"_-", mixed+"+/", mixed[:10]+mixed[31:])
			value := some(alphabet, rapid.IntRange(20, 60).Draw(t, "length"))
			text := one("", "my_", `"`) +
				one("apiKey", "SECRET", "passwd", "author", "access_id", "Token", "keyboard", "creds") +
				one("", "_2", " of the day", `"`, "' ") + one("=", ":", " := ", " => ", ",", " ", "?=") +
				one("", `"`, " '", "\n  ") + value + one("", `"`, ";", "==\n", ")", `\n`)
			ours, err := Find(t.Context(), "", []byte(text))
			theirs := stock.DetectString(text)
			if err != nil || len(theirs) > 0 && (len(ours) == 0 || !strings.Contains(ours[0].Secret, value)) {
				t.Fatalf("%q: got %+v, %v", text, ours, err)
			}
			found += len(theirs)
		}
	})
	if found < 100 {
		t.Fatalf("gitleaks found only %d", found)
	}
}

// The rules' expressions are changed as text, which a new version of gitleaks could undo in silence.
func TestRulesAreRewritten(t *testing.T) {
	set, err := loadRules()
	if err != nil {
		t.Fatal(err)
	}
	loosened, inWindows := 0, 0
	for _, r := range set.rules {
		if r.regex != nil && strings.Contains(r.regex.String(), anyEnd) {
			loosened++
		}
		if r.inWindow != nil {
			inWindows++
		}
		refusal := "secret found: " + r.id + " in commit 0123456789"
		if got := scan(t, "", refusal); len(got) > 0 {
			t.Errorf("%q would be masked", refusal)
		}
	}
	if loosened < 40 || inWindows > 10 || len(set.rules) < 200 {
		t.Errorf("of %d rules, %d are loosened and %d need windows", len(set.rules), loosened, inWindows)
	}
}
