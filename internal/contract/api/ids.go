package api

import (
	"crypto/rand"
	"strings"
)

// NewID returns an id for a request, a machine or a token that is short enough to read out and type.
func NewID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

// FoldID undoes what typing or pasting does to an id.
func FoldID(id string) string { return strings.ToLower(strings.TrimSpace(id)) }
