package secrets

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
)

// Reach is how far a secret can extend from the keyword that gives it away.
const Reach = reachBack + reachForward

// Masked stands where a secret stood.
const Masked = "[secret]"

var (
	// keyLines are the lines of a key between its markers: the full ones, and a shorter last one.
	// In wide text, zero bytes stand between their characters.
	keyLines = regexp.MustCompile(`((?:[A-Za-z0-9+/=]\x00{0,3}){40,})|` +
		`((?:[A-Za-z0-9+/=]\x00{0,3}){12,})(?:\\[rn]|[^A-Za-z0-9])*?-\x00{0,3}E\x00{0,3}N`)
	keyWords = regexp.MustCompile(`((?:[A-Za-z0-9+/=_-]\x00{0,3}){12,})`)
)

// Find returns the secrets in the texts, which stand at the path if there is one.
func Find(ctx context.Context, path string, texts ...[]byte) (matches []Match, _ error) {
	rules, err := loadRules()
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		for c := range chunksOf(text, span{0, len(text)}, 1) {
			if err := context.Cause(ctx); err != nil {
				return nil, err
			}
			matches = append(matches, rules.scan(c, file{paths: []string{path}})...)
			if len(matches) > MaxMatches {
				return nil, ErrTooMany
			}
		}
	}
	return matches, nil
}

// NewMask returns what hides the matches in the text that they were found in. It works on single lines too.
func NewMask(matches []Match) *strings.Replacer {
	var hidden []string
	for _, m := range matches {
		hidden = append(hidden, m.keyParts(m.Secret)...)
		hidden = append(hidden, m.keyParts(m.Saved)...)
	}
	slices.SortFunc(hidden, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, part := range hidden {
		pairs = append(pairs, part, Masked)
	}
	return strings.NewReplacer(pairs...)
}

// keyParts returns what is secret in the match's Secret or Saved. A match between two markers
// takes in whatever stands there, code too, so of such a match only what looks like a key counts.
func (m Match) keyParts(text string) (parts []string) {
	shape := keyWords
	switch {
	case m.WholeFile || text == "":
		return nil
	case m.Detector == privateKeyRule:
		shape = keyLines
	case !strings.Contains(text, "\n"):
		return []string{text}
	}
	for _, groups := range shape.FindAllStringSubmatch(text, -1) {
		parts = append(parts, cmp.Or(groups[1:]...))
	}
	return parts
}

// Mask hides in each text the secrets that this text shows.
func Mask(ctx context.Context, texts ...*string) error {
	for _, text := range texts {
		found, err := Find(ctx, "", []byte(*text))
		if err != nil {
			return err
		}
		if len(found) > 0 {
			*text = NewMask(found).Replace(*text)
		}
	}
	return nil
}
