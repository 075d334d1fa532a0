package secrets

import (
	"io"
	"slices"
	"strings"
)

// Search looks for the values of some matches in other content, however that has saved them.
type Search struct {
	parts *dictionary
	// wanted holds the parts of each value that is not yet found. A key of many lines is found where all of them are.
	wanted map[string][]string
}

// NewSearch returns a search for the matches' values.
func NewSearch(matches []Match) *Search {
	s := &Search{wanted: map[string][]string{}}
	var all []string
	for _, m := range matches {
		if m.WholeFile || s.wanted[m.Secret] != nil {
			continue
		}
		parts := m.keyParts(m.Secret)
		// Where the parts are not nearly all of the value, another value could share them.
		if covered := len(strings.Join(parts, "")); covered*2 < len(m.Secret) {
			parts = []string{m.Secret}
		}
		s.wanted[m.Secret] = parts
		all = append(all, parts...)
	}
	s.parts = newDictionary(slices.Compact(slices.Sorted(slices.Values(all))))
	return s
}

// Done reports whether every value has been found.
func (s *Search) Done() bool { return len(s.wanted) == 0 }

// In returns the values that the content holds, and that no content before it did.
func (s *Search) In(content io.Reader, size int64) (values []string, _ error) {
	seen := map[string]bool{}
	err := readChunks(content, size, func(c chunk) error {
		eachLayer(c.text, func(l *layer) {
			s.parts.each(l.text, func(part []byte) bool {
				seen[string(part)] = true
				return true
			})
		})
		return nil
	})
	if len(seen) == 0 {
		return nil, err
	}
	for value, parts := range s.wanted {
		if !slices.ContainsFunc(parts, func(part string) bool { return !seen[part] }) {
			values = append(values, value)
			delete(s.wanted, value)
		}
	}
	return values, err
}
