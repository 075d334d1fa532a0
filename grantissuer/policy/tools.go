package policy

import (
	"fmt"
	"slices"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
)

func toolsNamed(words []string) (tools []forge.Tool, _ *ConfigError) {
	for _, word := range words {
		named := forge.Named(word)
		if named == nil {
			return nil, fault(word, "unknown tool %q: use read, write, or one of %s", word, append(forge.Named("read"), forge.Named("write")...))
		}
		tools = append(tools, named...)
	}
	return tools, nil
}

// ToolsOf returns the tools that the user's roles bind to any repository.
func (p *Policy) ToolsOf(user string) []forge.Tool {
	tools := []forge.Tool{}
	for _, spec := range forge.Specs {
		if slices.ContainsFunc(p.users[user], func(r *role) bool { _, bound := r.covers[grant.Op(spec.Tool)]; return bound }) {
			tools = append(tools, spec.Tool)
		}
	}
	return tools
}

// alsoNeeds names the role that a tool needs besides its own.
var alsoNeeds = map[forge.Tool]grant.Op{forge.GitFetch: grant.Fetch, forge.GitPush: grant.Push, forge.PRMerge: grant.Push}

// DecideTool returns the role that covers a call, and what the rules say. Without a matching rule it is
// allowed. A tool that shows code meets the rules on fetches too, which it would otherwise go around.
func (p *Policy) DecideTool(s Subject, tool forge.Tool) (role string, d Decision) {
	d.Effect = api.Allow
	if role = p.Role(s, grant.Op(tool)); role == "" {
		d.deny(nil, p.NoRole(s, grant.Op(tool)))
		return "", d
	}
	if op := alsoNeeds[tool]; op != "" && p.Role(s, op) == "" {
		d.deny(nil, p.NoRole(s, op))
	} else if tool.Spec().ShowsCode {
		d = p.DecideFetch(s)
	}
	rules := slices.DeleteFunc(p.applying(p.rules[api.OpTool], s), func(r *rule) bool { return len(r.tools) > 0 && !slices.Contains(r.tools, tool) })
	p.firstMatch(&d, rules, s.User, fmt.Sprintf("%s on %s", tool, s.Repo.Name))
	return role, d
}

// Join adds another decision on the same thing. The strictest effect stands.
func (d *Decision) Join(other Decision) {
	reports := union(d.Reports, other.Reports)
	switch {
	case d.Effect == api.Deny:
	case other.Effect == api.Deny:
		*d = other
	default:
		d.Rules, d.holds, d.Workflows = union(d.Rules, other.Rules), union(d.holds, other.holds), d.Workflows || other.Workflows
		if strictness[other.Effect] > strictness[d.Effect] {
			d.Effect = other.Effect
		}
	}
	d.Reports = reports
}

func union[T comparable](a, b []T) []T {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(item T) bool { return slices.Contains(a, item) }))
}
