// Package redact masks the secrets in all that the gateway keeps or tells: audit records, requests, notices and logs.
// The store and the loggers call it, so that no caller can forget to.
package redact

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/gitgrant/gitgrant/internal/scan/passwords"
	"github.com/gitgrant/gitgrant/internal/scan/secrets"
)

// Withheld stands for a whole text that could not be scanned.
const Withheld = "[withheld]"

// detect is a variable so that a test can make it fail.
var detect = func(text string) (string, error) {
	err := secrets.Mask(context.Background(), &text)
	return text, err
}

// Text masks the keys that the detectors know, and the passwords that their place gives away.
func Text(text string) string {
	if knownClean(text) {
		return text
	}
	masked, err := detect(text)
	if err != nil {
		return Withheld
	}
	masked = passwords.HideInText(masked)
	if masked == text {
		rememberClean(text)
	}
	return masked
}

// Command is Text for a line of shell. It leaves every operator and substitution in view.
func Command(line string) string {
	detected, err := detect(line)
	if err != nil {
		return Withheld
	}
	marks := passwords.InCommand(line)
	// A detector's match can run over operators, so each is found again in the line and cut short there.
	kept := strings.Split(detected, secrets.Masked)
	at := len(kept[0])
	for n, next := range kept[1:] {
		if at >= len(line) {
			return Withheld
		}
		from, to := at, len(line)-len(next)
		if strings.HasPrefix(line[at:], secrets.Masked+next) {
			to = at + len(secrets.Masked)
		} else if n+2 < len(kept) {
			to = at + 1 + strings.Index(line[at+1:], next)
		}
		if to <= from {
			return Withheld
		}
		markWords(marks, line, from, to)
		at = to + len(next)
	}
	return marks.Apply(line)
}

// markWords hides a detector's match. One that holds an operator or a space is hidden only up to that.
func markWords(marks passwords.Marks, line string, from, to int) {
	if strings.ContainsAny(line[from:to], " \t\n;&|`$()<>") {
		marks.MarkPlain(line, from, to)
		return
	}
	for at := from; at < to; at++ {
		marks[at] = line[at] != '\'' && line[at] != '"'
	}
}

// MayStandFor reports whether a ref's stored name is the name, or has a mask where the two differ.
func MayStandFor(stored, name string) bool {
	first, last := strings.Index(stored, "["), strings.LastIndex(stored, "]") // no ref name has a [
	if first < 0 || last < first {
		return stored == name
	}
	return strings.HasPrefix(name, stored[:first]) && strings.HasSuffix(name, stored[last+1:])
}

// maskAll is Text for many texts. Nearly all are clean, and one scan of them together shows that.
func maskAll(texts []string, changed map[string]string) {
	if len(texts) == 0 {
		return
	}
	if len(texts) == 1 {
		if masked := Text(texts[0]); masked != texts[0] {
			changed[texts[0]] = masked
		}
		return
	}
	joined := strings.Join(texts, "\n;\n")
	detected, err := detect(joined)
	hasPassword := func(text string) bool { return passwords.HideInText(text) != text }
	if err == nil && detected == joined && !slices.ContainsFunc(texts, hasPassword) {
		if len(texts) <= maxRemembered/100 {
			rememberClean(texts...)
		}
		return
	}
	maskAll(texts[:len(texts)/2], changed)
	maskAll(texts[len(texts)/2:], changed)
}

const (
	maxRemembered     = 10_000
	maxRememberedSize = 256
)

// clean holds short texts that had no secret. The same few names stand in nearly every record and log line.
var clean = struct {
	sync.RWMutex
	texts map[string]bool
}{texts: map[string]bool{}}

func knownClean(text string) bool {
	if isID(text) {
		return true
	}
	clean.RLock()
	defer clean.RUnlock()
	return clean.texts[text]
}

func rememberClean(texts ...string) {
	clean.Lock()
	defer clean.Unlock()
	if len(clean.texts) > maxRemembered {
		clear(clean.texts)
	}
	for _, text := range texts {
		if len(text) <= maxRememberedSize {
			clean.texts[strings.Clone(text)] = true
		}
	}
}

// isID admits numbers, hashes and UUIDs. With no word beside it, no detector takes such a text for a secret.
func isID(text string) bool {
	for _, b := range []byte(text) {
		if (b < '0' || b > '9') && (b < 'a' || b > 'f') && b != '-' {
			return false
		}
	}
	return true
}
