// Package reponame parses the owner/name form of a repository.
package reponame

import (
	"fmt"
	"regexp"
	"strings"
)

// Name is "owner/name" with no ".git". It is safe as part of a URL path.
type Name string

var shape = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}/[A-Za-z0-9._-]{1,100}$`)

// Parse reads a name as people and URLs spell it: slashes around it and ".git" are dropped.
func Parse(s string) (Name, error) {
	name := Trim(s)
	if !shape.MatchString(name) || strings.HasSuffix(name, "/.") || strings.HasSuffix(name, "/..") {
		return "", fmt.Errorf("%q is not a repository name: write it as owner/name", s)
	}
	return Name(name), nil
}

// Trim drops what a URL adds to a name.
func Trim(s string) string { return strings.TrimSuffix(strings.Trim(s, "/"), ".git") }

// Key returns the form under which names compare equal.
func (n Name) Key() string { return strings.ToLower(string(n)) }

// Owner returns the part before the slash.
func (n Name) Owner() string {
	owner, _, _ := strings.Cut(string(n), "/")
	return owner
}
