package secrets

import (
	"encoding/base64"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

func keysByDetector() map[string]string {
	return map[string]string{
		"anthropic-api-key":        "sk-ant-api03-" + some(mixed, 93) + "AA",
		"openai-api-key":           "sk-proj-" + some(mixed, 74) + "T3Blb" + "kFJ" + some(mixed, 74),
		"gcp-api-key":              "AIza" + some(mixed, 35),
		"huggingface-access-token": "hf_" + some(mixed[10:], 34),
		"stripe-access-token":      "sk_live_" + some(mixed, 24),
		"datadog-access-token":     some(hexDigits, 40),
		privateKeyRule:             privateKey(),
	}
}

func inJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}

func wide(text, before, after string) string {
	return before + strings.Join(strings.Split(text, ""), after+before) + after
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func wrapped(text string) string {
	return regexp.MustCompile(".{64}").ReplaceAllString(text, "    $0\r\n")
}

var savings = map[string]func(string) string{
	"JSON": inJSON,
	"a notebook's cell": func(s string) string {
		return strings.ReplaceAll(inJSON(strings.Replace(s, "=", "=\n", 1)), `\n`, "\\n\",\n    \"")
	},
	"JSON in JSON":    func(s string) string { return inJSON(inJSON(s)) },
	"unicode escapes": strings.NewReplacer(`"`, `\u0022`, "\n", `\u000a`, "-", `\u002D`).Replace,
	"HTML":            html.EscapeString,
	"URL":             url.PathEscape,
	"UTF-16LE":        func(s string) string { return wide(s, "", "\x00") },
	"UTF-16BE":        func(s string) string { return wide(s, "\x00", "") },
	"UTF-32LE":        func(s string) string { return wide(s, "", "\x00\x00\x00") },
	"UTF-32BE":        func(s string) string { return wide(s, "\x00\x00\x00", "") },
	"wide JSON":       func(s string) string { return wide(inJSON(s), "", "\x00") },
	"base64":          func(s string) string { return "  config: " + encoded(s) },
	"base64 for URLs": func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte("???>>>" + s)) },
	"wrapped base64":  func(s string) string { return "config: |\n" + wrapped(encoded(s)) },
	"base64 of JSON":  func(s string) string { return encoded(inJSON(s)) },
	"base64 of wide":  func(s string) string { return encoded(wide(s, "", "\x00")) },
	"base64 in JSON":  func(s string) string { return inJSON(wrapped(encoded(s))) },
}

func TestFoundHoweverItIsSaved(t *testing.T) {
	for name, save := range savings {
		for detector, key := range keysByDetector() {
			for indent := range 4 {
				text := "first\nsecond\n" + save(strings.Repeat(" ", indent)+`connect(datadog="`+key+`")`) + "\nlast\n"
				found := scan(t, "file", text)
				if len(found) != 1 || found[0].Detector != detector || found[0].Line < 3 {
					t.Fatalf("%s in %s: got %+v", detector, name, found)
				}
				if detector != privateKeyRule && found[0].Secret != key {
					t.Fatalf("%s in %s: got %q", detector, name, found[0].Secret)
				}
				masked := NewMask(found).Replace(text)
				if strings.Contains(masked, found[0].Saved) || !strings.HasSuffix(masked, "\nlast\n") {
					t.Fatalf("%s in %s is masked as %q", detector, name, masked)
				}
			}
		}
	}
}

func TestKeyNeedsNoQuotesAroundIt(t *testing.T) {
	for detector, key := range keysByDetector() {
		if detector == "datadog-access-token" || detector == privateKeyRule {
			continue
		}
		forms := []string{"<value>%s</value>", "https://host/?k=%s&x=1", "f(%s)", "a,%s,b", "old_%s.txt", "x/%s/y"}
		for _, form := range forms {
			found := scan(t, "", strings.Replace(form, "%s", key, 1))
			if len(found) != 1 || found[0].Detector != detector {
				t.Errorf("%s in %s: got %+v", detector, form, found)
			}
		}
	}
}

func TestBase64AcrossChunks(t *testing.T) {
	for shift := range 4 {
		filler := strings.Repeat("ordinary text\n", chunkSize/10)
		text := "data:    "[:5+shift] + encoded(filler+token()+"\n"+filler)
		if found := scan(t, "file", text); len(found) != 1 {
			t.Errorf("shifted by %d: got %+v", shift, found)
		}
	}
}

// Whatever the content, each match names bytes that are in it.
func FuzzLayers(f *testing.F) {
	for _, save := range savings {
		f.Add([]byte(save(`key = "` + token() + `"`)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		found, err := Find(t.Context(), "a.yaml", text, []byte(token()))
		if err != nil || len(found) == 0 {
			t.Fatalf("got %+v, %v", found, err)
		}
		for _, m := range found[:len(found)-1] {
			if m.Saved == "" || !strings.Contains(string(text), m.Saved) {
				t.Fatalf("got %+v", m)
			}
		}
	})
}
