package passwords

import (
	"regexp"
	"strings"
)

// secretName matches the end of a name whose value is a secret. So PASSWORD_FILE and --token-ttl are not such names.
const secretName = `(?:pass(?:word|wd|phrase|code)|secret|token|credentials?|` +
	`(?:api|access|secret|private|account|master|license|signing|encryption|auth)[_.-]?key|secret_key_base|` +
	`(?:\b|_|db|pg|ssh|store|key|src|dest)pass|_pwd?|(?:_|rediscli)auth|_pat)`

var (
	isSecretName = regexp.MustCompile(`(?i)` + secretName + `$`)

	// In each of these, the group that matches is the secret.
	urlPassword = regexp.MustCompile(`://[^\s/:]*:([^\s]*?[^\s/?#]*)@[^\s@]`)
	patterns    = []struct {
		hints   string // of which a text must hold one
		pattern *regexp.Regexp
	}{
		{"@", regexp.MustCompile(`://([\w.~%+-]{20,})(?::|:x-oauth-basic)?@`)}, // a token as the user
		{"@", regexp.MustCompile(`\w:([^\s]+)@(?:tcp|unix)\(`)},                // Go's DSN for MySQL
		{"@", regexp.MustCompile(`jdbc:oracle:\w+:\w+/([^\s]+)@`)},
		{"=", regexp.MustCompile(`(?i)(?:` + secretName + `|; ?pwd|[?&](?:key|sig|signature|x-amz-signature))=` +
			`(?:\\?"([^"\n]*)"|'([^'\n]*)'|([^\s;&'",]+))`)},
		{":", regexp.MustCompile(`(?i)` + secretName + `\\?["']\s*:\s*\\?["']([^"'\\\n]+)`)},
		{":", regexp.MustCompile(`(?i)authorization\\?["']?:\s*\\?["']?(?:[a-z][\w-]* +)?([^\s'"]+)`)},
		{":", regexp.MustCompile(`(?i)(?:\bx-[\w-]*(?:key|token|secret|password)|private-token|\bapi-?key|\bcookie)` +
			`: *([^\s'"]+)`)},
		{"'", regexp.MustCompile(`(?i)\b(?:identified by|(?:user|role)\b[^;'\n]*\bpassword) +'([^'\n]+)'`)},
		{"_", regexp.MustCompile(`(gg[a-z]_[A-Z2-7]{26})`)}, // gitgrant's own tokens
	}
	hostAndPath = regexp.MustCompile(`^\d+/`)
)

// inWord hides the passwords that show by what stands around them. Where the word may be code, that is
// only up to a byte that could start something else.
func (f *finder) inWord(w word, mayBeCode bool) {
	hide := func(value word) {
		if mayBeCode {
			value = value.plain()
		}
		f.hide(value)
	}
	if strings.Contains(w.text, "://") {
		for _, match := range urlPassword.FindAllStringSubmatchIndex(w.text, -1) {
			value := w.slice(match[2], match[3])
			// In https://host:8443/@scope/name, what looks like a password is a port and a path.
			if !hostAndPath.MatchString(value.text) {
				hide(value)
			}
		}
	}
	for _, p := range patterns {
		if !strings.ContainsAny(w.text, p.hints) {
			continue
		}
		for _, match := range p.pattern.FindAllStringSubmatchIndex(w.text, -1) {
			for group := 2; group < len(match); group += 2 {
				if match[group] >= 0 {
					hide(w.slice(match[group], match[group+1]))
				}
			}
		}
	}
}

var proseWord = regexp.MustCompile("[^\\s;&|`()<>'\"]+|[;&|`\n]")

// prose reads a text that is not shell, or not known to be.
func (f *finder) prose(text word) {
	f.inWord(text, true)
	if !strings.Contains(text.text, " -") {
		return
	}
	hide := func(value word) { f.hide(value.plain()) }
	var words []word
	for _, match := range proseWord.FindAllStringIndex(text.text, -1) {
		next := text.slice(match[0], match[1])
		if strings.ContainsAny(next.text, ";&|`\n") {
			inArguments(words, true, hide)
			words = nil
			continue
		}
		words = append(words, next)
	}
	inArguments(words, true, hide)
}
