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
func compileCommands(_ *Policy, r *rule) (test, *ConfigError) {
	var compiled []*regexp.Regexp
	for _, glob := range r.Commands {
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
	return func(a *attempt) bool { return matchAny(compiled, a.command) }, nil
}

// coversCommands tries the earlier patterns on the later ones as if those were commands. That
// is sound while * is the only wildcard, since a later pattern's * then needs a * to match it.
func coversCommands(earlier, later *rule) bool {
	if strings.ContainsAny(strings.Join(slices.Concat(earlier.Commands, later.Commands), ""), `?[\`) {
		return false
	}
	return len(later.Commands) > 0 && !slices.ContainsFunc(later.Commands, func(glob string) bool {
		return !earlier.matches(ofCall, &attempt{command: glob})
	})
}

// decideCommand runs first match for each command that a shell would run. The strictest effect decides the whole.
// Of a command that no rule matched, only the program is recorded.
func (p *Policy) decideCommand(user, script string) (Decision, Text) {
	d := Decision{Ruling: api.Ruling{Effect: api.Allow}}
	line := shell.Read(script)
	commands, err := line.Commands()
	if err != nil {
		d.deny(nil, err.Error())
	}
	applying := p.applying(p.rules[api.OpCommand], UserAtRepo{User: user})
	var matched []bool
	for _, command := range commands {
		rules := matching(applying, ofCall, &attempt{user: user, command: command})
		matched = append(matched, len(rules) > 0)
		// The first words name a command well enough, and leave out arguments that may be secret.
		words := strings.SplitN(command+" ", " ", 3)
		name := "`" + safetext.Cut(redact.Text(words[0]), 40) + "`"
		if words[0] == "git" {
			name = "`git " + safetext.Cut(redact.Text(words[1]), 20) + "`"
		}
		decided := p.firstMatch(&d, rules, user, name)
		if !decided && (name == "`git push`" || p.config.UnmatchedCommands == api.Deny) {
			d.deny(nil, fmt.Sprintf("no rule allows %s; ask an admin for a rule with `command`", name))
		}
	}
	var shown string
	if err == nil {
		shown = redact.Command(script)
	}
	masked := line.MaskedAs(shown)
	if d.Held() && !line.SamePrograms(masked) {
		d.deny(nil, "masking this command's secrets would hide from its approver what it runs; "+
			"pass them in a file or in the environment")
	}
	return d, Text{script, shown, redact.Command(line.Record(masked, matched))}
}
