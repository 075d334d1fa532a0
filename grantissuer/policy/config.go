// Package policy is the one engine that decides fetches, pushes, tool calls and shell commands. It does no I/O.
//
// Compile checks a Config and makes a Policy, which never changes. Policy.Decide takes a user at a repository and an
// Action, and returns a Judgement. A role must cover the action. Rules then run in order, and the first that matches
// wins. For a push that first match runs once for each changed path of each commit, and the strictest effect decides
// the ref. actions.go lists the kinds of action, and conditions.go what a rule can test.
package policy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

// Config is policy as the admin writes it.
type Config struct {
	Roles []Role `json:"roles,omitempty"`
	Users []User `json:"users,omitempty"`
	// Groups give roles to the members of the identity provider's groups.
	Groups []User `json:"groups,omitempty"`
	Rules  []Rule `json:"rules,omitempty"`
	// UnmatchedCommands is "allow" (the default) or "deny". A git push that no rule matches is denied either way.
	UnmatchedCommands api.Effect `json:"unmatched_commands,omitempty"`
}

// Role covers repositories on one upstream. A role that covers none only names a group of people.
type Role struct {
	Name string `json:"name"`
	// Upstream may be left out where there is only one.
	Upstream string         `json:"upstream,omitempty"`
	Fetch    Coverage       `json:"fetch,omitzero"`
	Push     Coverage       `json:"push,omitzero"`
	Tools    []ToolCoverage `json:"tools,omitempty"`
	// Admin lets the role's people administer the gateway.
	Admin bool `json:"admin,omitempty"`
}

// Coverage is the repositories that match any of the patterns or have any of the properties.
type Coverage struct {
	Repos      []string          `json:"repos,omitempty"`
	Properties []review.Property `json:"properties,omitempty"`
}

// ToolCoverage binds tools, or the sets "read" and "write", to repositories.
type ToolCoverage struct {
	Tools []string `json:"tools"`
	Coverage
}

// User is a person, or a group, and their roles.
type User struct {
	Name  string   `json:"name"`
	Roles []string `json:"roles,omitempty"`
}

// Duration is written as in the rest of Caddy's JSON: nanoseconds, or a string such as "5m" or "1d".
type Duration time.Duration

// days finds the one unit that Caddy adds to Go's.
var days = regexp.MustCompile(`[0-9.]+d`)

func daysAsHours(term string) string {
	count, err := strconv.ParseFloat(strings.TrimSuffix(term, "d"), 64)
	if err != nil {
		return term
	}
	return strconv.FormatFloat(count*24, 'f', -1, 64) + "h"
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*int64)(d))
	}
	parsed, err := time.ParseDuration(days.ReplaceAllStringFunc(text, daysAsHours))
	if err != nil {
		return fmt.Errorf("%q is not a duration: write it like 90s, 5m or 1d", text)
	}
	*d = Duration(parsed)
	return nil
}

// ConfigError says where a Config is wrong, precisely enough to find the line.
type ConfigError struct {
	Kind  string // role, user, group or rule
	Index int    // among those of its kind
	Name  string
	Word  string // the word at fault, if one is
	Msg   string
}

func (e *ConfigError) Error() string { return fmt.Sprintf("%s %s: %s", e.Kind, e.Name, e.Msg) }

func fault(word, format string, args ...any) *ConfigError {
	return &ConfigError{Word: word, Msg: fmt.Sprintf(format, args...)}
}

func (e *ConfigError) in(kind string, index int, name string) error {
	e.Kind, e.Index, e.Name = kind, index, name
	return e
}
