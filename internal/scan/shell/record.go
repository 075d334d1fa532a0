package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// commandName returns a command's program, and with git its subcommand.
func commandName(program string, args []word) string {
	if program == "git" && len(args) > 0 && plainName.MatchString(args[0].text) {
		return "git " + safetext.Cut(args[0].text, 100)
	}
	// What has spaces in it is a quoted line rather than a program's name.
	program, _, _ = strings.Cut(program, " ")
	return program
}

// SamePrograms reports whether two lines run the same programs in the same order.
func SamePrograms(a, b string) bool {
	first, second := new(finder), new(finder)
	return first.script(a) == nil && second.script(b) == nil && slices.Equal(first.names, second.names)
}

// Record returns what is kept of a line, given its masked form and which of its commands a rule matched.
// That is the masked line where rules matched all of it. Otherwise it is a list of the commands, in which
// only the matched ones have arguments.
func Record(line, masked string, matched []bool) string {
	typed, shown := new(finder), new(finder)
	if err := typed.script(line); err != nil {
		return strings.Join(append(typed.names, "(not understood)"), "; ")
	}
	aligned := shown.script(masked) == nil && slices.Equal(typed.names, shown.names)
	if len(matched) > 0 && !slices.Contains(matched, false) && !typed.setsVariables {
		return masked
	}
	commands := slices.Clone(typed.names)
	for n := range matched {
		if matched[n] && aligned {
			commands[n] = shown.outlines[n]
		}
	}
	return cmp.Or(strings.Join(commands, "; "), "(no program)")
}

// outline is a command without the commands that are substituted into it, since those are recorded on their own.
func outline(program string, args []word) string {
	texts := []string{program}
	for _, arg := range args {
		texts = append(texts, cmp.Or(arg.outline, arg.text))
	}
	return strings.Join(texts, " ")
}
