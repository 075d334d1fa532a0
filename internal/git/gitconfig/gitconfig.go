// Package gitconfig reads what `git config -z` lists.
package gitconfig

import "strings"

// Entry is one setting. A key that stands alone has no value, which git takes for true.
type Entry struct {
	Key, Value string
	HasValue   bool
}

// ParseEntry reads one entry, without the NUL that ends it.
func ParseEntry(text string) Entry {
	key, value, hasValue := strings.Cut(text, "\n")
	return Entry{Key: key, Value: value, HasValue: hasValue}
}

// Values returns the entries of a listing that have a value, in git's order.
func Values(listing string) []Entry {
	var entries []Entry
	for text := range strings.SplitSeq(listing, "\x00") {
		if entry := ParseEntry(text); entry.HasValue {
			entries = append(entries, entry)
		}
	}
	return entries
}
