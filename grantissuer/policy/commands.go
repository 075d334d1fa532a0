package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	shellpattern "mvdan.cc/sh/v3/pattern"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/scan/redact"
	"github.com/gitgrant/gitgrant/internal/scan/shell"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// compileCommands takes shell patterns, in which * also matches spaces and slashes.
func compileCommands(globs []string) (compiled []*regexp.Regexp, _ *ConfigError) {
	for _, glob := range globs {
		expr, err := shellpattern.Regexp(strings.Join(strings.Fields(glob), " "), shellpattern.EntireString)
		var re *regexp.Regexp
		if err == nil {
			re, err = regexp.Compile(expr)
		}
		if err != nil || strings.TrimSpace(glob) == "" {
			return nil, fault(glob, "%q is not a command pattern: write it like \"git push*\"", glob)
		}
		compiled = append(compiled, re)
	}
	return compiled, nil
}

func (r *rule) matchesCommand(command string) bool {
	return len(r.commands) == 0 || slices.ContainsFunc(r.commands, func(re *regexp.Regexp) bool { return re.MatchString(command) })
}

// hidesCommands says no in doubt. Only a star can match a star, so a pattern's own text stands for all that it matches.
func (r *rule) hidesCommands(later *rule) bool {
	if len(r.commands) == 0 {
		return true
	}
	return len(later.Commands) > 0 && !strings.ContainsAny(strings.Join(slices.Concat(r.Commands, later.Commands), ""), `?[\`) &&
		!slices.ContainsFunc(later.Commands, func(glob string) bool { return !r.matchesCommand(glob) })
}

// CommandDecision is what policy says of a line of shell, and what may be kept of the line.
type CommandDecision struct {
	Decision
	// Shown is the whole line with its secrets masked, for an approver.
	Shown string
	// Recorded is for the audit chain. Of a command that no rule matched, it has only the program.
	Recorded string
}

// DecideCommand runs first match for each command that a shell would run. The strictest verdict decides the whole.
func (p *Policy) DecideCommand(user, script string) CommandDecision {
	d := Decision{Ruling: api.Ruling{Effect: api.Allow}}
	commands, err := shell.Commands(script)
	if err != nil {
		d.deny(nil, err.Error())
	}
	applying := p.applying(p.rules[api.OpCommand], Subject{User: user})
	var matched []bool
	for _, command := range commands {
		rules := slices.DeleteFunc(slices.Clone(applying), func(r *rule) bool { return !r.matchesCommand(command) })
		matched = append(matched, len(rules) > 0)
		// The first words name a command well enough, and leave out arguments that may be secret.
		words := strings.SplitN(command+" ", " ", 3)
		name := "`" + safetext.Cut(redact.Text(words[0]), 40) + "`"
		if words[0] == "git" {
			name = "`git " + safetext.Cut(redact.Text(words[1]), 20) + "`"
		}
		if !p.firstMatch(&d, rules, user, name) && (name == "`git push`" || p.config.UnmatchedCommands == api.Deny) {
			d.deny(nil, fmt.Sprintf("no rule allows %s; ask an admin for a rule with `command`", name))
		}
	}
	var shown string
	if err == nil {
		shown = redact.Command(script)
	}
	if d.Held() && !shell.SamePrograms(script, shown) {
		d.deny(nil, "masking this command's secrets would hide from its approver what it runs; "+
			"pass them in a file or in the environment")
	}
	return CommandDecision{d, shown, redact.Command(shell.Record(script, shown, matched))}
}
