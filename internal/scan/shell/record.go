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

// MaskedAs reads the line's masked form. Most lines have nothing to mask, and are not read again.
func (l Line) MaskedAs(text string) Line {
	if text == l.text {
		return l
	}
	return Read(text)
}

// SamePrograms reports whether two lines run the same programs in the same order.
func (l Line) SamePrograms(other Line) bool {
	return l.err == nil && other.err == nil && slices.Equal(l.found.names, other.found.names)
}

// Record returns what is kept of a line, given its masked form and which of its commands a rule matched.
// That is the masked line where rules matched all of it. Otherwise it is a list of the commands, in which
// only the matched ones have arguments.
func (l Line) Record(masked Line, matched []bool) string {
	typed, shown := l.found, masked.found
	if l.err != nil {
		return strings.Join(append(slices.Clip(typed.names), "(not understood)"), "; ")
	}
	aligned := l.SamePrograms(masked)
	if len(matched) > 0 && !slices.Contains(matched, false) && !typed.setsVariables {
		return masked.text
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
