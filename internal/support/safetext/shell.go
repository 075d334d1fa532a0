package safetext

import "strings"

// ShellWord returns text as one word of any POSIX shell. It always uses single quotes, as the hooks in users' settings
// do. syntax.Quote picks among several forms, and refuses a tab or a newline unless the shell is bash.
func ShellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
