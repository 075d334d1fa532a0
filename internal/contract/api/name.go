package api

import "regexp"

var nameShape = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._@+-]{0,127}$`)

// ValidName reports whether a user, a role or a rule can have this name, in either letter case.
func ValidName(name string) bool { return nameShape.MatchString(name) }
