package secrets

import (
	"bytes"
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
	keyLines = regexp.MustCompile(`([A-Za-z0-9+/=]{40,})|([A-Za-z0-9+/=]{12,})(?:\\[rn]|[^A-Za-z0-9])*?-----END`)
	keyWords = regexp.MustCompile(`([A-Za-z0-9+/=_-]{12,})`)
)

// Find returns the secrets in the texts, which stand at the path if there is one.
func Find(ctx context.Context, path string, texts ...[]byte) ([]Match, error) {
	s, err := NewScanner(ctx)
	if err != nil {
		return nil, err
	}
	var scanErr error
	for _, text := range texts {
		if scanErr == nil {
			scanErr = s.Scan(path, []string{path}, bytes.NewReader(text), int64(len(text)))
		}
	}
	found, err := s.Wait()
	return found[path], cmp.Or(scanErr, err)
}

// NewMask returns what hides the matches in the text that they were found in. It works on single lines too.
func NewMask(matches []Match) *strings.Replacer {
	var hidden []string
	for _, m := range matches {
		hidden = append(hidden, m.hiddenParts()...)
	}
	slices.SortFunc(hidden, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, part := range hidden {
		pairs = append(pairs, part, Masked)
	}
	return strings.NewReplacer(pairs...)
}

// hiddenParts returns what masking replaces. A match between two markers takes in whatever
// stands there, code too, so of such a match only what looks like a key is hidden.
func (m Match) hiddenParts() (parts []string) {
	shape := keyWords
	switch {
	case m.WholeFile:
		return nil
	case m.Detector == "private-key":
		shape = keyLines
	case !strings.Contains(m.Secret, "\n"):
		return []string{m.Secret}
	}
	for _, groups := range shape.FindAllStringSubmatch(m.Secret, -1) {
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
