package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

// Summary puts what is particular to an entry in one line.
func (e Entry) Summary() string {
	var updates []string
	for _, u := range e.Updates[:min(len(e.Updates), 3)] {
		updates = append(updates, clauses(words(fmt.Sprintf("%s %.7s..%.7s", u.Ref.Short(), u.Old, u.New), string(u.Change), string(u.Result)), u.summary()))
	}
	if more := len(e.Updates) - len(updates); more > 0 {
		updates = append(updates, fmt.Sprintf("and %d more", more))
	}
	line := clauses(words(string(e.Tool), safetext.Cut(e.Text, 120)), strings.Join(updates, "; "), e.summary(), e.Note, labelled("by", e.By))
	if !strings.Contains(line, e.Request) {
		line = clauses(line, "request "+e.Request)
	}
	if e.Event == EventEnrol || e.Event == EventRevoke {
		line = words(e.Machine, line)
	}
	if e.Event == EventGrant && len(e.Updates) == 0 {
		line = clauses(line, labelled("role", e.Role))
	}
	return line
}

func (r Ruling) summary() string {
	verdict := cmp.Or(r.Reason, words(string(r.Effect), labelled("rule", safetext.List(r.Rules, 3))))
	if r.Effect == "" && r.Reason == "" {
		verdict = ""
	}
	for _, report := range r.Reports {
		verdict = words(verdict, fmt.Sprintf("(rule %s would %s)", report.Rule, report.Effect))
	}
	return verdict
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func words(parts ...string) string { return joinSome(parts, " ") }

func clauses(parts ...string) string { return joinSome(parts, ", ") }

func joinSome(parts []string, separator string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
