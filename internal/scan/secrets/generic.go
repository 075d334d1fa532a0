package secrets

import (
	"bytes"
	"regexp"
	"slices"
)

// The generic rule finds a random value under a name such as api_key. Ordinary text is full of such
// names, so its expression is matched by hand, and the cheap reasons to pass a value come first.

var (
	genericKeywords = []string{
		"access", "auth", "api", "credential", "creds", "key", "password", "passwd", "secret", "token",
	}
	operators = []string{":::=", "::=", ":=", "=>", "?=", "||", "=", ">", ":", ","}

	inName         = setOf(alphanumeric + "_.-")
	afterKeyword   = setOf(alphanumeric + "_.- \t")
	beforeOperator = setOf(" \t\n\f\r'\"")
	afterOperator  = setOf(" \t\n\f\r'\"`=")
	inValue        = setOf(alphanumeric + "_.=-")
	inBase64Value  = setOf(alphanumeric + "+/")
	padding        = setOf("=")
	endsValue      = setOf(" \t\n\f\r'\"`;")
	isDigit        = setOf(digits)
	isHex          = setOf(digits + "abcdef")
	inWords        = setOf(letters + "_.-")

	checksum = regexp.MustCompile(`\bh1:[A-Za-z0-9+/]{43}=|\bsha(?:1|256|384|512)[-:=][A-Za-z0-9+/]{27,}`)
	// namesDigest leaves out "hash", which some services call their keys.
	namesDigest = regexp.MustCompile(`(?i)(?:commit|sha\d*|digest|checksum|revision)\s*$`)
	namesKey    = regexp.MustCompile(`[a-z0-9A-Z](?:Key|Token|Secret)`)
	lockFile    = regexp.MustCompile(
		`(?i)(?:[.-]lock(?:file|\.json|\.ya?ml|\.hcl)?|\.resolved|shrinkwrap\.json|\.sum)$`)
)

// assignment is a name that has a keyword in it, an operator and a value.
type assignment struct{ name, value span }

// parseAssignment reads what gitleaks' generic expression would match with its keyword at the given place.
func parseAssignment(text []byte, at int) (a assignment, ok bool) {
	pos := at + keywordLength(text[at:])
	if pos == at {
		return a, false
	}
	pos += afterKeyword.span(text[pos:], 20)
	a.name.end = pos
	pos += beforeOperator.span(text[pos:], 3)
	operator := slices.IndexFunc(operators, func(op string) bool { return hasPrefix(text[pos:], op) })
	if operator < 0 {
		return a, false
	}
	pos += len(operators[operator])
	pos += afterOperator.span(text[pos:], 5)
	a.value = span{pos, pos + valueLength(text[pos:])}
	a.name.start = at - inName.spanBack(text[:at], 50)
	return a, a.value.end > pos
}

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && text[0] == prefix[0] && string(text[:len(prefix)]) == prefix
}

func keywordLength(text []byte) int {
	for _, keyword := range genericKeywords {
		if text[0]|0x20 == keyword[0] && len(text) >= len(keyword) &&
			bytes.EqualFold(text[:len(keyword)], []byte(keyword)) {
			return len(keyword)
		}
	}
	return 0
}

func valueLength(text []byte) int {
	ends := func(at int) bool {
		return at == len(text) || endsValue[text[at]] || hasPrefix(text[at:], `\n`) || hasPrefix(text[at:], `\r`)
	}
	if n := inValue.span(text, 150); n >= 10 && ends(n) {
		return n
	}
	n := inBase64Value.span(text, reachForward)
	if end := n + padding.span(text[n:], 3); n >= 12 && isAlphanumeric[text[0]] && ends(end) {
		return end
	}
	return 0
}

func (p *pass) tryAssignment(at int) {
	text := p.layer.text
	if at < p.assigned {
		return
	}
	a, ok := parseAssignment(text, at)
	if !ok {
		return
	}
	p.assigned = a.value.end
	name, value := text[a.name.start:a.name.end], text[a.value.start:a.value.end]
	match := span{a.name.start, min(a.value.end+1, len(text))}
	switch {
	case inWords.span(value, len(value)) == len(value), p.harmlessName(name), entropy(value) <= p.generic.entropy:
	case isVersion(value), isReadable(name, value), isDigest(value) && (p.file.isLockFile() || namesDigest.Match(name)):
	case p.generic.accepts(text[match.start:match.end], value) && !checksum.Match(text[match.start:match.end]):
		p.add(p.generic, match, a.value)
	}
}

// harmlessName reports whether gitleaks passes every value under this name, such as author or keyboard.
func (p *pass) harmlessName(name []byte) bool {
	harmless, known := p.file.names[string(name)]
	if !known {
		harmless = slices.ContainsFunc(p.generic.harmless, func(list allowlist) bool {
			return list.wholeMatch && list.matches(name)
		})
		if p.file.names == nil {
			p.file.names = map[string]bool{}
		}
		p.file.names[string(name)] = harmless
	}
	return harmless
}

// isVersion reports whether the value starts like 1.60.0 or v2.1.
func isVersion(value []byte) bool {
	value = bytes.TrimPrefix(value, []byte("v"))
	major := isDigit.span(value, 4)
	if major == 0 || !hasPrefix(value[major:], ".") {
		return false
	}
	rest := value[major+1:]
	minor := isDigit.span(rest, 4)
	return minor > 0 && minor < len(rest) && !isAlphanumeric[rest[minor]]
}

// isDigest reports whether the value is a hash in hex.
func isDigest(value []byte) bool {
	return slices.Contains([]int{32, 40, 64, 128}, len(value)) && isHex.span(value, len(value)) == len(value)
}

// isReadable reports whether the value is words and few numbers: with punctuation between them, as in ctrl+shift+down,
// or in the name of a key, as in ed25519PrivateKey. People choose passwords like that, so one with a digit is not.
func isReadable(name, value []byte) bool {
	pieces := bytes.FieldsFunc(value, func(r rune) bool { return !isAlphanumeric[byte(r)] })
	mixed := 0 // the pieces that have both letters and digits
	for _, piece := range pieces {
		if !isWords(piece) {
			return false
		}
		if bytes.ContainsAny(piece, digits) && isDigit.span(piece, len(piece)) < len(piece) {
			mixed++
		}
	}
	if mixed > 1 || len(pieces) < 2 && !namesKey.Match(value) {
		return false
	}
	isPassword := bytes.Contains(bytes.ToLower(name), []byte("passw"))
	return !isPassword || !bytes.ContainsAny(value, digits)
}

var (
	isLower = setOf(letters[:26])
	isUpper = setOf(letters[26:])
)

// isWords reports whether letters and digits read as an identifier: few parts for its length, and one short number.
func isWords(piece []byte) bool {
	words, numbers, length := 0, 0, 0
	for len(piece) > 0 {
		n := isDigit.span(piece, len(piece))
		if n > 5 {
			return false
		}
		if n > 0 {
			numbers++
		} else {
			n = isUpper.span(piece, len(piece))
			n += isLower.span(piece[n:], len(piece))
			if n > 16 || !isPronounceable(piece[:n]) {
				return false
			}
			words, length = words+1, length+n
		}
		piece = piece[n:]
	}
	return numbers <= 1 && (words <= 1 || length >= 3*words+1)
}

var isConsonant = setOf("bcdfghjklmnpqrstvwxzBCDFGHJKLMNPQRSTVWXZ")

// isPronounceable allows four consonants in a row, as ctrl and most abbreviations have.
func isPronounceable(word []byte) bool {
	for at := range word {
		if isConsonant.span(word[at:], 5) == 5 {
			return false
		}
	}
	return true
}
