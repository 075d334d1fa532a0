package passwords

import "regexp"

var urlLogin = regexp.MustCompile(`://[^/@\n]*@`)

// ReplaceLogins replaces the whole login of each URL in a text, and its @, since a user's name there may be a token.
func ReplaceLogins(text, with string) string {
	return urlLogin.ReplaceAllLiteralString(text, "://"+with)
}
