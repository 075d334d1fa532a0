// Package safetext keeps other people's text from acting on a terminal.
package safetext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line spells out every character that could move a cursor, start a new line or reorder text.
func Line(s string) string { return escape(s, "") }

// Block is Line for text that keeps its newlines and tabs.
func Block(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if invalid := r == utf8.RuneError && size == 1; !invalid && (unicode.IsGraphic(r) || strings.ContainsRune(keep, r)) {
			out.WriteString(s[:size])
		} else {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return out.String()
}

// Cut shortens s to about limit bytes, and marks the cut.
func Cut(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}

// List joins the first few items and counts the rest.
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:most], ", ") + " and " + strconv.Itoa(len(items)-most) + " more"
}
